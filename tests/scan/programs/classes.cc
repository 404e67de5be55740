// Virtual calls and a handler of exceptions. Each function takes a lock of its own.
#include <pthread.h>

#define KEPT __attribute__((noinline))

pthread_mutex_t square_lock, circle_lock, file_lock, name_lock, caught_lock, plain_lock;
volatile int effect;

#define USE(lock) (pthread_mutex_lock(lock), pthread_mutex_unlock(lock))

struct Shape {
    virtual void draw() = 0;
    virtual void name();
    virtual void show();
};

struct Square : Shape {
    void draw() override;
};

struct Circle : Shape {
    void draw() override;
};

struct File {
    virtual void flush();
};

void Shape::name()
{
    USE(&name_lock);
}

KEPT void Shape::show()
{
    draw();
    effect = 1;
}

void Square::draw()
{
    USE(&square_lock);
}

void Circle::draw()
{
    USE(&circle_lock);
}

void File::flush()
{
    USE(&file_lock);
}

KEPT void draw_any(Shape *shape)
{
    shape->draw();
    effect = 2;
}

// It is called much as a virtual method is, but lies in no table.
struct Handler {
    void (*run)(Handler *);
};

KEPT void plain(Handler *)
{
    USE(&plain_lock);
}

KEPT void handle(Handler **handler)
{
    (*handler)->run(*handler);
    effect = 3;
}

KEPT void may_throw()
{
    if (effect)
        throw 1;
}

KEPT void catches()
{
    try {
        may_throw();
    } catch (int) {
        USE(&caught_lock);
    }
}

Shape *volatile shapes[] = {new Square, new Circle};
File *volatile file = new File;
Handler *volatile handlers[] = {new Handler{plain}};

int main()
{
    draw_any(shapes[0]);
    shapes[0]->show();
    handle(const_cast<Handler **>(handlers));
    catches();
}
