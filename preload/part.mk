SHIM_OBJECTS := $(call objects_in,preload)
VERSION_MAP := preload/arch/$(ARCH)/versions.map

# The shim runs inside other people's programs: it takes no sanitizer, and the compiler may not
# turn its loops into calls of memcpy or strlen, which the program might have replaced. The stack
# protector and _FORTIFY_SOURCE would add such calls too.
SHIM_CFLAGS := -O2 -fPIC -fvisibility=hidden -fno-sanitize=all -fno-builtin \
	-fno-tree-loop-distribute-patterns -fno-reorder-blocks-and-partition \
	-fno-stack-protector -fcf-protection=none -U_FORTIFY_SOURCE
$(SHIM_OBJECTS): PART_CFLAGS = $(SHIM_CFLAGS)

# A probe runs this code before it has saved the program's vector registers.
$(patsubst %,$(BUILD)/obj/preload/%.o,probe recognise marked_append): PART_CFLAGS += -mgeneral-regs-only

# After a system call little of the shim is left in the caches or the TLB, so a transfer costs about
# as much as the pages and lines that it touches. Its files are optimised as one.
TRANSFER_PARTS := arrivals body_parts bounds context_pointers cpu_spans descriptors http_body kernel \
	payload_key program_memory readable_memory register_places sandbox sockets stdio_hooks streams \
	tls_calls tls_records transfers
$(TRANSFER_PARTS:%=$(BUILD)/obj/preload/%.o): PART_CFLAGS += -flto

# initfirst: the variables are hidden before any other library's constructor can see them.
$(BUILD)/lib/libheddle.so: $(SHIM_OBJECTS) $(VERSION_MAP) preload/hot_data.ld
	@mkdir -p $(@D)
	$(CC) $(SHIM_CFLAGS) -flto -flto-partition=one -shared $(SHIM_OBJECTS) -o $@ \
		-Wl,-soname,libheddle.so,--build-id,-T,preload/hot_data.ld \
		-Wl,--version-script=$(VERSION_MAP),-z,now,-z,relro,-z,defs,-z,initfirst,-z,nodelete

PRODUCTS += $(BUILD)/lib/libheddle.so
