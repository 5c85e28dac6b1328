# Builds with cargo, and installs what cargo cannot: the libraries, the headers, and pkg-config and CMake files.
#
#   make
#   make install PREFIX=/opt/rocprof-guard
#
# docs/installation.md lists the variables.
PREFIX ?= /usr/local
LIB = lib
CARGO ?= cargo
CARGO_TARGET_DIR ?= target

ifeq ($(filter lib lib64,$(LIB)),)
$(error LIB must be lib or lib64, which is where the command looks for the library)
endif

VERSION := $(shell sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
SOURCES := Cargo.toml Cargo.lock $(shell find packaging/build sim src -type f)
CARGO_FLAGS = --locked --no-default-features --target-dir "$(CARGO_TARGET_DIR)"
STAMP = $(CARGO_TARGET_DIR)/release/.built-by-make

# Set BUILT to install a command and library that are built already.
ifdef BUILT
LIBRARY = $(BUILT)/librocprof_guard.so
all:
else
BUILT = $(CARGO_TARGET_DIR)/release
LIBRARY = $(CARGO_TARGET_DIR)/library/librocprof_guard.so
all: $(STAMP)
endif

# Not every shell expands the tilde in `PREFIX=~/.local`.
ROOT = $(DESTDIR)$(if $(filter ~ ~/%,$(PREFIX)),$(patsubst ~%,$(HOME)%,$(PREFIX)),$(PREFIX))
PKG_CONFIG_FILE = $(LIB)/pkgconfig/rocprof-guard.pc
CMAKE_FOLDER = $(LIB)/cmake/rocprof-guard
HEADERS = include/rocprof_guard.h include/rocprof_guard.hpp include/rocprof_guard_gtest.hpp
FILES = bin/rocprof-guard $(LIB)/librocprof_guard.so $(LIB)/librocprof_guard_shim.so $(HEADERS) $(PKG_CONFIG_FILE) \
	$(CMAKE_FOLDER)/rocprof-guard-config.cmake $(CMAKE_FOLDER)/rocprof-guard-config-version.cmake

install_with_version = sed 's/@VERSION@/$(VERSION)/' $(1) >"$(ROOT)/$(2)" && chmod 644 "$(ROOT)/$(2)"

.PHONY: all install uninstall

# The stamp lets `sudo make install` do without cargo. The command need not carry a library that is beside it.
$(STAMP): $(SOURCES)
	$(CARGO) build $(CARGO_FLAGS) --release --features command
	$(CARGO) rustc $(CARGO_FLAGS) --profile=library --lib --crate-type=cdylib
	touch "$@"

install: all
	install -D -m 755 -t "$(ROOT)/bin" "$(BUILT)/rocprof-guard"
	install -D -m 755 -t "$(ROOT)/$(LIB)" "$(LIBRARY)"
	cache=$$(mktemp -d) && trap 'rm -r "$$cache"' EXIT && \
		shim=$$(XDG_CACHE_HOME=$$cache "$(BUILT)/rocprof-guard" --print-shim) && install -m 755 -t "$(ROOT)/$(LIB)" "$$shim"
	install -D -m 644 -t "$(ROOT)/include" $(HEADERS)
	install -D -m 644 -t "$(ROOT)/$(CMAKE_FOLDER)" packaging/rocprof-guard-config.cmake
	$(call install_with_version,packaging/rocprof-guard-config-version.cmake.in,$(CMAKE_FOLDER)/rocprof-guard-config-version.cmake)
	umask 022 && mkdir -p "$(ROOT)/$(dir $(PKG_CONFIG_FILE))"
	$(call install_with_version,packaging/rocprof-guard.pc.in,$(PKG_CONFIG_FILE))

uninstall:
	rm -f $(foreach name,$(FILES),"$(ROOT)/$(name)")
	[ ! -d "$(ROOT)/$(CMAKE_FOLDER)" ] || rmdir --ignore-fail-on-non-empty "$(ROOT)/$(CMAKE_FOLDER)"
