#include "shapes.h"

void Root::inherited()
{
    puts("Root::inherited");
}

void Root::root_plain()
{
    puts("Root::root_plain");
}

void Shape::draw()
{
    puts("Shape::draw");
}

Shape *Shape::self()
{
    puts("Shape::self");
    return this;
}

void Shape::plain()
{
    puts("Shape::plain");
}

// Its namesake in zoo.cpp is a Shape.
namespace
{
struct Secret {
    virtual void area()
    {
        puts("other Secret::area");
    }
    KEPT void whisper()
    {
        puts("other Secret::whisper");
    }
};
} // namespace

void use_other_secret()
{
    Secret secret;
    opaque(&secret)->area();
    secret.whisper();
}
