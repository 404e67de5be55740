// A library whose function is called by its constructor, and then by its entry.
// build: gcc -O2 -g -shared -fPIC -fno-optimize-sibling-calls $SRC -o $OUT
__attribute__((noipa)) static int WORK(int value)
{
    return value + 1;
}

__attribute__((constructor)) static void plugin_start(void)
{
    WORK(0);
}

int plugin_entry(int value)
{
    return WORK(value);
}
