# Programs to trace. They take no flags from Heddle's own build, so a sanitizer never gets in.
STUBS := $(BUILD)/obj/samples/omniorb
# The demo's page and the kept traces name source files, and are made to be passed on.
RELATIVE_PATHS := -ffile-prefix-map=$(CURDIR)=.
OMNIORB_LIBS := $(call library_libs,omniORB4) -pthread

$(STUBS)/hello.hh $(STUBS)/helloSK.cc &: samples/omniorb/hello.idl
	@mkdir -p $(STUBS)
	omniidl -bcxx -C$(STUBS) $<

$(STUBS)/helloSK.o: $(STUBS)/helloSK.cc
	$(CXX) $(CXXFLAGS) $(RELATIVE_PATHS) -c $< -o $@

$(BUILD)/samples/hello-%: samples/omniorb/%.cpp $(STUBS)/helloSK.o
	@mkdir -p $(@D)
	$(CXX) $(WARNINGS) $(STRICT_CFLAGS) $(CXXFLAGS) $(RELATIVE_PATHS) -isystem $(STUBS) $^ \
		-o $@ $(OMNIORB_LIBS)

$(BUILD)/samples/two-threads $(BUILD)/samples/fan-in: $(BUILD)/samples/%: samples/%.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O0 -g -pthread $< -o $@

$(BUILD)/samples/identity-server: samples/identity/server.c samples/identity/coroutine.h \
		samples/identity/queue.h samples/publish.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O1 -fno-inline -g $(RELATIVE_PATHS) -pthread $< -o $@

# Ice's headers are large, so each program is one unit with its stubs, and is not optimised.
ICE_STUBS := $(BUILD)/obj/samples/ice
# Ice 3.7 has a second library for its C++11 mapping. Since 3.8 that mapping is the only one.
ICE_LIBRARY = $(if $(wildcard $(shell $(CXX) -print-file-name=libIce++11.so)),Ice++11,Ice)

$(ICE_STUBS)/hello.h $(ICE_STUBS)/hello.cpp &: samples/ice/hello.ice
	@mkdir -p $(ICE_STUBS)
	slice2cpp --output-dir $(ICE_STUBS) $<

$(BUILD)/samples/ice-%: samples/ice/%.cpp samples/publish.h $(ICE_STUBS)/hello.cpp
	@mkdir -p $(@D)
	$(CXX) $(WARNINGS) $(STRICT_CFLAGS) -DICE_CPP11_MAPPING -I. -isystem $(ICE_STUBS) \
		-include hello.cpp $< -o $@ -l$(ICE_LIBRARY) -pthread

$(BUILD)/samples/zeromq-%: samples/zeromq/%.c samples/publish.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O2 -g $(RELATIVE_PATHS) $< -o $@ -lzmq

.PHONY: plain-samples samples middleware-samples
plain-samples: $(addprefix $(BUILD)/samples/,identity-server two-threads fan-in)
samples: plain-samples $(addprefix $(BUILD)/samples/,hello-server hello-client)
middleware-samples: $(addprefix $(BUILD)/samples/,ice-server ice-client zeromq-server zeromq-client)
