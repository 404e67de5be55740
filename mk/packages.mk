# Every Debian package that the project uses, by purpose.
PACKAGES_build := gcc libc6-dev pkgconf libglib2.0-dev libzstd-dev libdw-dev libelf-dev \
	libiberty-dev libjansson-dev libreadline-dev libgraphviz-dev libunwind-dev libzydis-dev \
	liblzma-dev libdebuginfod-dev zlib1g-dev libnghttp2-dev
# For the program that watches system calls in the kernel.
PACKAGES_build += clang libbpf-dev
# For the man pages.
PACKAGES_build += lowdown
PACKAGES_demo := $(PACKAGES_build) g++ omniidl libomniorb4-dev graphviz fonts-dejavu-core
PACKAGES_middleware := libzeroc-ice-dev zeroc-ice-compilers libzmq3-dev
PACKAGES_pytest := python3-pytest python3-pytest-timeout
PACKAGES_check := $(PACKAGES_build) $(PACKAGES_pytest) python3-pytest-xdist python3-zstandard \
	libcmocka-dev binutils fonts-dejavu-core
PACKAGES_test := $(PACKAGES_demo) $(PACKAGES_check) gdb libc6-dbg poppler-utils dwz strace \
	elfutils xz-utils time
# Real programs to record. The tests start their own copies, and need no system service.
PACKAGES_test += redis-server memcached nginx-light mosquitto mosquitto-clients \
	default-jdk-headless rustc clang curl
# The servers and clients of tests/real.
PACKAGES_real := haproxy apache2-bin nginx-light nodejs redis-server memcached mosquitto \
	mariadb-server-core postgresql python3-pymysql python3-psycopg python3-h2 python3-zmq \
	python3-thrift thrift-compiler python3-grpcio libgrpc++-dev openssl libssl-dev libgnutls28-dev \
	gunicorn python3-flask python3-greenlet python3-redis
PACKAGES_test += $(PACKAGES_real)
# Middleware whose requests are functions' calls.
PACKAGES_test += cyclonedds-dev cyclonedds-tools libopenmpi-dev openmpi-bin iproute2
# Real clients of the protocols that are framed.
PACKAGES_test += python3-zeroc-ice wrk mariadb-client
PACKAGES_browser := chromium-headless-shell
PACKAGES_test += $(PACKAGES_middleware) $(PACKAGES_browser)
# For pprof and Go programs, another linker for those, and a reader of their DWARF.
PACKAGES_test += golang-go lld llvm
# A Go server that nobody here wrote.
PACKAGES_test += etcd-server
# For LLVM's unwinder, whose own package is named after its version.
PACKAGES_test += libc++1
# For a static program on another libc.
PACKAGES_test += musl-tools
# To see that no BPF program stays behind, and for a stripped static server.
PACKAGES_test += bpftool busybox-static
# An independent encoder of HTTP/2 fields, and HTTP/2 clients.
PACKAGES_test += python3-hpack nghttp2-client
# For the parsers that exports are checked with. An npm from elsewhere conflicts with Debian's.
PACKAGES_test += plantuml protobuf-compiler python3-protobuf $(if $(shell command -v npm),,npm)
# For the containers and hardened units that tests make.
PACKAGES_confinement := libseccomp-dev python3-seccomp systemd
PACKAGES_test += $(PACKAGES_confinement) liburing-dev
# The headers of the interpreter whose frames are read.
PACKAGES_test += libpython3-dev
# For hosts made of namespaces, and the model of their reservations.
PACKAGES_hosts := openssh-client openssh-server avahi-daemon avahi-utils dbus-daemon iproute2 nftables
PACKAGES_test += $(PACKAGES_hosts) spin
PACKAGES_test += man-db bash-completion less
PACKAGES_deb := $(PACKAGES_build) dpkg-dev binutils
PACKAGES_check-install := $(PACKAGES_deb) $(PACKAGES_pytest) git fonts-dejavu-core systemd
PACKAGES_lintian := $(PACKAGES_deb) lintian
PACKAGES_distros := debootstrap debian-archive-keyring git
PACKAGES_fuzz := $(PACKAGES_build) clang libclang-rt-dev python3
PACKAGES_bench := $(PACKAGES_demo) $(PACKAGES_middleware) $(PACKAGES_browser) python3 gdb binutils \
	strace elfutils libc6-dbg libcmocka-dev uftrace valgrind linux-perf mawk time $(PACKAGES_real) \
	$(PACKAGES_confinement) ltrace bpftrace libmemcached-tools mariadb-client nghttp2-client \
	golang-go wrk $(PACKAGES_hosts)
# Static libraries on which inferred names are judged.
PACKAGES_bench += tcl8.6-dev libxml2-dev libgcrypt20-dev libnl-route-3-dev libxmlsec1-dev \
	libblkid-dev libhwloc-dev libpgm-dev libevent-dev libtirpc-dev libre2-dev nettle-dev
PACKAGES_lint := $(PACKAGES_build) libcmocka-dev clang-format clang-tidy flake8 shellcheck eslint \
	node-typescript
PACKAGES_ci := $(PACKAGES_test) $(PACKAGES_lint) $(PACKAGES_check-install)

# The least version of each library, as MODULE:VERSION for pkg-config. doc/install.md repeats them.
# Zydis and libiberty come without a file for pkg-config.
LEAST_GLIB := 2.72
LEAST_VERSIONS := glib-2.0:$(LEAST_GLIB) libdw:0.178 libelf:0.178 libbpf:1.0 libzstd:1.4 jansson:2.13 \
	libnghttp2:1.11 libgvc:2.42 libunwind-generic:1.1 readline:6.3 liblzma:5.0 zlib:1.2.6

# pkg-config is asked while the Makefile is read, so what follows an installation runs in a new make.
IN_PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

packages-for-%:
	@mk/packages.sh install $(sort $(PACKAGES_$*))

# CHECK_PACKAGES=no is for those who have the libraries by other means.
.PHONY: check-packages
check-packages:
ifneq ($(CHECK_PACKAGES),no)
	@mk/packages.sh check $(PACKAGES_build)
	@pkg-config --print-errors --short-errors --exists '$(subst :, >= ,$(LEAST_VERSIONS))'
endif
