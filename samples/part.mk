# Programs to trace. They take no flags from Heddle's own build, so a sanitizer never gets in.
SAMPLES := $(addprefix $(BUILD)/samples/,hello-server hello-client two-threads)
STUBS := $(BUILD)/obj/samples/omniorb
OMNIORB_LIBS := $(call library_libs,omniORB4) -pthread

$(STUBS)/hello.hh $(STUBS)/helloSK.cc &: samples/omniorb/hello.idl
	@mkdir -p $(STUBS)
	omniidl -bcxx -C$(STUBS) $<

$(STUBS)/helloSK.o: $(STUBS)/helloSK.cc
	$(CXX) $(CXXFLAGS) -c $< -o $@

$(BUILD)/samples/hello-%: samples/omniorb/%.cpp $(STUBS)/helloSK.o
	@mkdir -p $(@D)
	$(CXX) $(WARNINGS) $(STRICT_CFLAGS) $(CXXFLAGS) -isystem $(STUBS) $^ -o $@ $(OMNIORB_LIBS)

$(BUILD)/samples/two-threads: samples/two-threads.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) -O0 -g -pthread $< -o $@

.PHONY: samples
samples: $(SAMPLES)
