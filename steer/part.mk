STEER_OBJECTS := $(call objects_in,steer)

# Like the shim, it runs inside other people's programs.
$(STEER_OBJECTS): PART_CFLAGS = -O2 -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-sanitize=all

# It has its own copy of libgcc's unwinder, which takes no lock and loads nothing.
$(BUILD)/lib/libheddle-steer.so: $(STEER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared -static-libgcc $^ -o $@ -Wl,-soname,libheddle-steer.so,--build-id \
		-Wl,--exclude-libs,ALL,-z,now,-z,relro,-z,defs,-z,nodelete

PRODUCTS += $(BUILD)/lib/libheddle-steer.so
