#!/usr/bin/env bash
# `make wheel` and `make bundle`: builds Stoker for glibc 2.28, and writes the same files into the working
# folder as a wheel and as a tar archive. Both run with no root and no packages.
#
# The compilers and libraries come from conda-forge. libcsv and dygraphs, which it lacks, come from this system.
# The result holds every library but glibc's, NVIDIA's and libcurl, which must use the system's certificates.
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
output=$PWD
work=$source/build-portable
toolchain=$work/toolchain
tree=$work/tree
libraries=$tree/lib/stoker/libs
machine=$(uname -m)

# CUDA 12.4 runs on drivers from 525 on, and on a V100. A newer oneDNN would take the wheel past 30 MB.
PACKAGES=(sysroot_linux-64=2.28 gcc_linux-64=12 gxx_linux-64=12 cuda-nvcc=12.4 libcublas-dev 'onednn=3.11=omp*'
    libconfig jansson libutf8proc pcre2 libzip libsentencepiece nettle yaml zlib expat ncurses protobuf-c libcurl
    pkg-config patchelf python wheel auditwheel)

install_toolchain() {
    local installer
    [ "$(cat "$toolchain/packages" 2>/dev/null)" != "${PACKAGES[*]}" ] || return 0
    installer=$(command -v micromamba mamba conda | head -n 1) || true
    if [ -z "$installer" ]; then
        echo 'A portable build needs micromamba, mamba or conda on the PATH.' >&2
        exit 1
    fi
    rm -rf "$work"
    "$installer" create --quiet --yes --prefix "$toolchain" --override-channels --channel conda-forge "${PACKAGES[@]}" >/dev/null
    cp /usr/include/csv.h "$toolchain/include"
    cp -P "$(dirname "$(cc -print-file-name=libcsv.so)")"/libcsv.so* "$toolchain/lib"
    echo "${PACKAGES[*]}" >"$toolchain/packages"
}

build() {
    local cuda=$toolchain/targets/$machine-linux compiler=$toolchain/bin/$machine-conda-linux-gnu
    export NVCC_PREPEND_FLAGS="-ccbin=$compiler-g++ -I$cuda/include -L$cuda/lib"
    mkdir -p "$work/build"
    cd "$work/build"
    [ -f Makefile ] || CONFIG_SHELL=/bin/sh "$source/configure" --quiet --prefix=/ --with-cuda --with-sentencepiece --without-mpi \
        CC="$compiler-gcc" CXX="$compiler-g++" NVCC="$toolchain/bin/nvcc" CUDA_ARCHITECTURES='70 75 80 86 90' \
        PKG_CONFIG_LIBDIR="$toolchain/lib/pkgconfig" \
        CFLAGS="-O2 -ffile-prefix-map=$source=." CXXFLAGS="-O2 -ffile-prefix-map=$source=." \
        CPPFLAGS="-isystem $toolchain/include" LDFLAGS="-L$toolchain/lib -Wl,-rpath,$toolchain/lib -Wl,--allow-shlib-undefined"
    rm -rf "$tree"
    make -s -j"$(nproc)" install-program DESTDIR="$tree" >/dev/null
}

programs() {
    printf '%s\n' "$tree"/bin/stoker "$tree"/lib/stoker/{*.so,script-relay,parquet-reader}
}

# Copies the licence of the conda package that holds a file.
copy_licence() {
    local record
    record=$(grep -l "\"$1\"" "$toolchain"/conda-meta/*.json | head -n 1) || return 0
    cp -R "$(jq -r .extracted_package_dir "$record")/info/licenses" "$tree/share/doc/stoker/$(jq -r .name "$record")" 2>/dev/null ||
        jq -r .license "$record" >"$tree/share/doc/stoker/$(jq -r .name "$record")"
}

copy_libraries() {
    local library zip
    mkdir -p "$libraries" "$tree/share/doc/stoker"
    zip=$toolchain/lib/$(patchelf --print-soname "$toolchain/lib/libzip.so") # loaded by name, so ldd omits it
    { { programs && echo "$zip"; } | LD_LIBRARY_PATH=$toolchain/lib xargs ldd | awk '$2 == "=>" { print $3 }' && echo "$zip"; } |
        grep -F "$toolchain" | sed 's|.*/||' | sort -u >"$work/libraries"
    while read -r library; do
        cp -L "$toolchain/lib/$library" "$libraries"
        [ -e "$tree/share/doc/stoker/${library%%.*}" ] || copy_licence "lib/$(basename "$(realpath "$toolchain/lib/$library")")"
    done <"$work/libraries"
    copy_licence "targets/$machine-linux/lib/libcudart_static.a"
    cp /usr/share/doc/libcsv3/copyright "$tree/share/doc/stoker/libcsv"
    cp /usr/share/doc/libjs-dygraphs/copyright "$tree/share/doc/stoker/dygraphs"
}

# shellcheck disable=SC2016  # the loader expands $ORIGIN
relocate() {
    local file library
    { programs && printf '%s\n' "$libraries"/*; } | while read -r file; do
        chmod 755 "$file"
        strip --strip-unneeded "$file"
        # Our C++ library gets version names of its own. Its symbols then never mix with those of the system's,
        # which a user's callback may load, and nothing appears to need a new C++ library from the system.
        perl -0777 -pi -e 's/GLIBCXX_3\.4/STOKCXX_3.4/g; s/CXXABI_1\.3/STKABI_1.3/g' "$file"
        # The system's libcurl must get the system's copies of these, so ours go by other names.
        for library in libcrypto.so.3 libnettle.so.8 libstdc++.so.6 libgcc_s.so.1; do
            patchelf --replace-needed "$library" "${library/.so/-stoker.so}" "$file"
        done
        patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to="$(dirname "$file")" "$libraries")" "$file"
    done
    # conda-forge's ncurses looks for the terminfo of xterm in 78/xterm, and Linux systems keep it in x/xterm.
    perl -0777 -pi -e 's|%02x/%s\0|%c/%s\0\0\0|g or die "ncurses has changed\n"' "$libraries"/libtinfow.so.*
    for library in libcrypto.so.3 libnettle.so.8 libstdc++.so.6 libgcc_s.so.1; do
        patchelf --set-soname "${library/.so/-stoker.so}" "$libraries/$library"
        mv "$libraries/$library" "$libraries/${library/.so/-stoker.so}"
    done
}

pack() {
    local name
    name=stoker-$("$tree/bin/stoker" --version | cut -d' ' -f2)
    install -D -m 755 "$source/etc/check-gpu.sh" "$tree/lib/stoker/check-gpu"
    install -D -m 644 -t "$tree/lib/stoker/bench" "$source"/t/bench/*.py
    python "$source/etc/packaging/stoker_wheel.py" "$tree" "manylinux_2_28_$machine" "$output" >/dev/null
    ln -s lib/stoker/check-gpu "$tree/check-gpu"
    tar -C "$work" --transform "s/^tree/$name-$machine/" -czf "$output/$name-$machine.tar.gz" tree
    du -m "$output/$name"-*.{whl,tar.gz}
}

install_toolchain
export PATH=$toolchain/bin:$PATH
unset MAKEFLAGS MAKELEVEL
build
copy_libraries
relocate
pack
