#!/bin/sh
# `make bundle`: packs the build in the working folder as an archive that runs from anywhere, with
# no root and no packages. It includes every library except glibc's, NVIDIA's, libcurl and OpenSSL.
# OpenSSL is left out because the system's libcurl needs the system's own copy.
set -eu
command -v patchelf >/dev/null || { echo 'bundle: patchelf is missing' >&2 && exit 1; }
source=$(cd "$(dirname "$0")/.." && pwd)
name=stoker-$1-$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/$name

mkdir -p "$root/bin" "$root/lib/stoker" "$root/bench" "$root/man" "$root/licenses"
cp stoker "$root/bin"
for module in stoker-cuda.so stoker-sentencepiece.so; do
    if [ -f $module ]; then cp $module "$root/lib/stoker"; fi
done
cp script-relay parquet-reader "$root/lib/stoker"
cp "$source/etc/check-gpu.sh" "$root/check-gpu"
cp "$source"/t/bench/*.py "$root/bench"
cp "$source"/man/stoker.* "$root/man"

# The program loads libzip by name, so ldd does not list it.
zip=$(pkg-config --variable=libdir libzip)
zip=$zip/$(patchelf --print-soname "$zip/libzip.so")
{ find "$root/bin" "$root/lib" "$zip" ! -type d -exec ldd {} + | awk '$2 == "=>" { print $3 }' && echo "$zip"; } |
    sort -u | grep -Ev '/(libc|libcrypto|libm|libmvec|libdl|librt|libpthread|libcu[a-z]*|libnv[a-z-]*)\.so' |
    while read -r library; do
        cp "$library" "$root/lib"
        if package=$(dpkg -S "*/$(basename "$library")" 2>/dev/null); then
            cp "/usr/share/doc/${package%%:*}/copyright" "$root/licenses/${package%%:*}" 2>/dev/null || true
        fi
    done
strip --strip-unneeded "$root/bin/stoker" "$root/lib/stoker/parquet-reader"
# No --force-rpath here, so that the libraries that come with DuckDB are found before the bundle's.
# shellcheck disable=SC2016  # the loader expands it
patchelf --set-rpath '$ORIGIN/..' "$root/lib/stoker/parquet-reader"
# shellcheck disable=SC2016  # the loader expands it
patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$root/bin/stoker"

glibc=$(find "$root/bin" "$root/lib" -type f -exec objdump -T {} + | grep -oE 'GLIBC_[0-9.]+' | sort -V | tail -n 1)
cp -R agent "$root/lib/stoker"
find "$root/lib/stoker" -name __pycache__ -prune -exec rm -r {} +
cat >"$root/README" <<END
bin/stoker     the program; it needs glibc ${glibc#GLIBC_} or later, and for a GPU the driver and cuBLAS
               (downloads also need libcurl; workbooks and PyTorch's zip files, OpenSSL's libcrypto;
               and Parquet, DuckDB's library: the first Parquet file brings the command to install it)
check-gpu      compares each GPU with the CPU, and benchmarks it beside PyTorch
man/           the manual
END
tar -C "$work" -czf "$name.tar.gz" "$name"
echo "$name.tar.gz: $(du -m "$name.tar.gz" | cut -f1) MB, for glibc ${glibc#GLIBC_} or later"
