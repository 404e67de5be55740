// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT
#include <pthread.h>

static pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;

pthread_mutex_t *use_plugin(void)
{
    pthread_mutex_lock(&plugin_lock);
    pthread_mutex_unlock(&plugin_lock);
    return &plugin_lock;
}
