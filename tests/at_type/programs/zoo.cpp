// Subtypes of Shape of every kind, and strangers. With an argument it deletes some, and calls
// nothing else. Link it with base.cpp.
#include "shapes.h"

void use_other_secret();

struct Circle : Shape {
    INLINED Circle()
    {
    }
    KEPT ~Circle() override
    {
        puts("Circle::~Circle");
    }
    void area() override
    {
        puts("Circle::area");
    }
    KEPT void roll()
    {
        puts("Circle::roll");
    }
    KEPT bool operator<(const Circle &) const
    {
        return puts("Circle::operator<") > 0;
    }

    struct Nested {
        KEPT void area()
        {
            puts("Circle::Nested::area");
        }
    };
};

struct Mixin {
    INLINED virtual ~Mixin()
    {
    }
    virtual void mix()
    {
        puts("Mixin::mix");
    }
    long mixin = 0;
};

// Its Shape is not at its start, so calls come through thunks.
struct Badge : Mixin, Shape {
    INLINED Badge()
    {
    }
    KEPT ~Badge() override
    {
        puts("Badge::~Badge");
    }
    void area() override
    {
        puts("Badge::area");
    }
    KEPT void draw() override
    {
        puts("Badge::draw");
    }
    KEPT Badge *self() override
    {
        puts("Badge::self");
        return opaque(this);
    }
};

struct Left : virtual Shape {
    INLINED Left()
    {
    }
    INLINED ~Left() override
    {
    }
    void area() override
    {
        puts("Left::area");
    }
};

struct Right : virtual Shape {
    INLINED Right()
    {
    }
    INLINED ~Right() override
    {
    }
    KEPT void draw() override
    {
        puts("Right::draw");
    }
};

struct Diamond : Left, Right {
    INLINED Diamond()
    {
    }
    KEPT ~Diamond() override
    {
        puts("Diamond::~Diamond");
    }
    KEPT Diamond *self() override
    {
        puts("Diamond::self");
        return opaque(this);
    }
};

namespace kit
{
template <class T> struct Box : Shape {
    INLINED Box()
    {
    }
    void area() override
    {
        printf("kit::Box<%s>::area\n", sizeof(T) == 1 ? "char" : "long");
    }
    KEPT void open()
    {
        printf("kit::Box<%s>::open\n", sizeof(T) == 1 ? "char" : "long");
    }
};

KEPT void helper()
{
    puts("kit::helper");
}
} // namespace kit

namespace
{
struct Secret : Shape {
    INLINED Secret()
    {
    }
    void area() override
    {
        puts("(anonymous namespace)::Secret::area");
    }
    KEPT void whisper()
    {
        puts("(anonymous namespace)::Secret::whisper");
    }
};
} // namespace

struct Stranger {
    virtual void area()
    {
        puts("Stranger::area");
    }
    virtual void draw()
    {
        puts("Stranger::draw");
    }
};

// No virtual methods, so no RTTI.
struct Tool {
    KEPT void use() const
    {
        puts("Tool::use");
    }
};

struct Hammer : Tool {
    KEPT void strike()
    {
        puts("Hammer::strike");
    }
};

static void exercise(Shape *shape)
{
    opaque(shape)->area();
    opaque(shape)->draw();
    opaque(shape)->self();
    opaque(shape)->inherited();
}

int main(int argc, char **)
{
    Circle *circle = new Circle;
    Badge *badge = new Badge;
    Diamond *diamond = new Diamond;
    if (argc > 1) {
        Shape *doomed[] = {circle, badge, diamond};
        for (Shape *shape : doomed)
            delete opaque(shape);
        delete opaque(new Badge);
        opaque<Shape>(new Badge)->~Shape();
        return 0;
    }
    auto *small = new kit::Box<char>;
    auto *large = new kit::Box<long>;
    Secret *secret = new Secret;
    Shape *shapes[] = {circle, badge, diamond, new Left, small, large, secret};
    for (Shape *shape : shapes)
        exercise(shape);
    opaque(badge)->area();
    opaque(badge)->mix();
    opaque<Left>(diamond)->area();
    opaque<Right>(diamond)->draw();
    opaque(new Mixin)->mix();
    opaque(new Stranger)->area();
    opaque(new Stranger)->draw();
    circle->plain();
    circle->root_plain();
    circle->roll();
    bool less = *circle < *circle;
    small->open();
    large->open();
    secret->whisper();
    Circle::Nested().area();
    kit::helper();
    use_other_secret();
    Hammer().use();
    Hammer().strike();
    return !less;
}
