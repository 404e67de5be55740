// Each build has a class Plugin, which is a Shape only with -DSHAPE.
#include "shapes.h"

#ifdef SHAPE
#define NAME "Plugin"
struct Plugin : Shape {
    INLINED Plugin()
    {
    }
#else
#define NAME "other Plugin"
struct Plugin {
#endif
    KEPT virtual void area()
    {
        puts(NAME "::area");
    }
    KEPT void plug()
    {
        puts(NAME "::plug");
    }
};

extern "C" void run()
{
    Plugin *plugin = opaque(new Plugin);
    plugin->area();
    plugin->plug();
    fflush(stdout);
}
