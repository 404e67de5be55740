SHIM_OBJECTS := $(call objects_in,preload)
VERSION_MAP := preload/arch/$(ARCH)/versions.map

# The shim runs inside other people's programs: it takes no sanitizer, and the compiler may not
# turn its loops into calls of memcpy or strlen, which the program might have replaced. The stack
# protector and _FORTIFY_SOURCE would add such calls too.
$(SHIM_OBJECTS): PART_CFLAGS = -O2 -fPIC -fvisibility=hidden -fno-sanitize=all -fno-builtin \
	-fno-tree-loop-distribute-patterns -fno-reorder-blocks-and-partition \
	-fno-stack-protector -fcf-protection=none -U_FORTIFY_SOURCE

# A probe runs this code before it has saved the program's vector registers.
$(patsubst %,$(BUILD)/obj/preload/%.o,probe recognise marked_append): PART_CFLAGS += -mgeneral-regs-only

# initfirst: the variables are hidden before any other library's constructor can see them.
$(BUILD)/lib/libheddle.so: $(SHIM_OBJECTS) $(VERSION_MAP)
	@mkdir -p $(@D)
	$(CC) -shared $(SHIM_OBJECTS) -o $@ -Wl,-soname,libheddle.so,--build-id \
		-Wl,--version-script=$(VERSION_MAP),-z,now,-z,relro,-z,defs,-z,initfirst,-z,nodelete

PRODUCTS += $(BUILD)/lib/libheddle.so
