// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT
static volatile int steps;

void plugin_step(void)
{
    steps++;
}
