/* infer_frames FILE STRIDE: at every STRIDEth call of a module that has unwind data, compares the
 * rule that is inferred from its code with that data. Prints how many were right, cut and wrong. */
#include "collector/symbols/elf_file.h"
#include "collector/symbols/module.h"
#include "frame_inference.h"
#include "machine_code.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* A frame that keeps rbp may be found by either register. */
static bool agrees(Rule inferred, Rule known)
{
    return inferred.kind == known.kind && inferred.rbp.offset == known.rbp.offset &&
           inferred.rbx.offset == known.rbx.offset &&
           (inferred.base != known.base || inferred.offset == known.offset);
}

int main(int count, char **words)
{
    const int fd = count == 3 ? open(words[1], O_RDONLY) : -1;
    g_autoptr(Module) module = module_open(fd, words[1], NULL);
    if (!module)
        return 1;
    g_autoptr(Elf) elf = elf_file_open(fd);
    Elf_Scn *text = elf_file_section(elf, ".text");
    const Elf_Data *data = elf_getdata(text, NULL);
    const uint8_t *code = data->d_buf;
    const uint64_t base = elf64_getshdr(text)->sh_addr, stride = strtoul(words[2], NULL, 10);
    g_autoptr(GBytes) bytes = g_bytes_new_static(code, data->d_size);
    g_autoptr(FrameInference) inference = frame_inference_new(bytes);
    unsigned calls = 0, right = 0, cut = 0, wrong = 0;
    Instruction instruction = {0};
    for (size_t at = 0; at < data->d_size;) {
        const bool is_known = machine_decode(code + at, data->d_size - at, at, &instruction);
        at = is_known ? instruction.next : at + 1;
        if (!is_known || instruction.flow != FLOW_CALL || calls++ % stride)
            continue;
        const Rule known = module_place(module, base + at, false).rule;
        const Rule inferred = frame_infer(inference, at, false).rule;
        if (known.kind == RULE_CUT)
            continue;
        if (inferred.kind == RULE_CUT) {
            cut++;
        } else if (agrees(inferred, known)) {
            right++;
        } else {
            wrong++;
            fprintf(stderr, "%lx: frame %d, rbp %d and rbx %d, not %d, %d and %d\n", base + at,
                    inferred.offset, inferred.rbp.offset, inferred.rbx.offset, known.offset,
                    known.rbp.offset, known.rbx.offset);
        }
    }
    printf("%u %u %u\n", right, cut, wrong);
    return 0;
}
