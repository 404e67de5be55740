// Every method prints its name when it runs, so a program's output says what must be seen.
#pragma once

#include <cstdio>

#define KEPT __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

// Keeps the compiler from knowing an object's class.
template <class T> T *opaque(T *object)
{
    asm volatile("" : "+r"(object));
    return object;
}

struct Root {
    INLINED virtual ~Root()
    {
    }
    virtual void inherited();
    KEPT void root_plain();
    long root = 0;
};

struct Shape : Root {
    INLINED Shape()
    {
    }
    INLINED ~Shape() override
    {
    }
    virtual void area() = 0;
    virtual void draw();
    virtual void forbidden() = delete;
    virtual Shape *self();
    KEPT void plain();
};
