// build: gcc -O2 -g -shared -fPIC $SRC -o $OUT
#include "busy.h"

FRAME void WORK(void)
{
    volatile char frame[FRAME_BYTES];
    burn(3000);
    frame[0] = 0;
}
