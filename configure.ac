AC_PREREQ([2.69])
AC_INIT([stoker], [0.1.0])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects -Wall -Wno-portability no-define tar-pax])
AM_SILENT_RULES([yes])
AC_CONFIG_HEADERS([config.h])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_OPENMP
AS_IF([test -z "$OPENMP_CFLAGS"], [AC_MSG_ERROR([the compiler has no OpenMP; for clang, install libomp-dev])])
AC_CHECK_PROGS([PROTOC_C], [protoc-c protoc])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is missing (Debian: protobuf-c-compiler)])])

PKG_CHECK_MODULES([ENGINE], [expat libconfig >= 1.5 jansson >= 2.13 libpcre2-8 >= 10.30 libprotobuf-c libutf8proc nettle yaml-0.1 zlib])
PKG_CHECK_MODULES([CURSES], [ncursesw >= 6])
AC_CHECK_LIB([csv], [csv_parse], [ENGINE_LIBS="$ENGINE_LIBS -lcsv"],
             [AC_MSG_ERROR([libcsv is missing (Debian: libcsv-dev)])])

AC_SEARCH_LIBS([dlopen], [dl])

# libzip and libcurl are loaded on first use, so only their headers matter here.
PKG_CHECK_MODULES([ZIP], [libzip >= 1.2], [], [AC_MSG_ERROR([libzip is missing (Debian: libzip-dev)])])
AC_ARG_WITH([curl], [AS_HELP_STRING([--without-curl], [leave out downloads from the Hugging Face hub])])
AS_IF([test "$with_curl" != no],
      [AC_CHECK_HEADERS([curl/curl.h], [],
                        [AS_IF([test "$with_curl" = yes],
                               [AC_MSG_ERROR([libcurl is missing (Debian: libcurl4-openssl-dev)])],
                               [AC_MSG_WARN([without libcurl (Debian: libcurl4-openssl-dev), no model can be downloaded])])])])

AC_ARG_WITH([cblas], [AS_HELP_STRING([--with-cblas=PACKAGE],
            [multiply matrices with this pkg-config package, such as openblas, instead of oneDNN])])
AS_CASE([$with_cblas],
        [""|no], [AC_CHECK_LIB([dnnl], [dnnl_sgemm], [
                                   ENGINE_LIBS="$ENGINE_LIBS -ldnnl"
                                   AC_CHECK_LIB([dnnl], [dnnl_gemm_bf16bf16f32],
                                                [AC_DEFINE([HAVE_DNNL_GEMM_BF16BF16F32], [1], [oneDNN multiplies in bf16])])],
                               [AC_MSG_ERROR([oneDNN is missing (Debian: libdnnl-dev); or use --with-cblas=openblas])])],
        [test "$with_cblas" = yes && with_cblas=openblas
         PKG_CHECK_MODULES([CBLAS], [$with_cblas])
         AC_DEFINE([USE_CBLAS], [1], [Matrix products come from a CBLAS.])])

# At -O2, GCC vectorises only the simplest loops unless told otherwise. Clang needs no telling,
# but warns of every marked loop that it has left alone.
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([], [[(void)__clang__;]])],
                  [AC_SUBST([QUIET_CFLAGS], [-Wno-pass-failed])],
                  [AC_SUBST([VECTOR_CFLAGS], [-fvect-cost-model=dynamic])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [leave out the GPU module, even if nvcc is found])])
AC_ARG_VAR([NVCC], [NVIDIA's compiler, from CUDA 12 or 13])
AC_ARG_VAR([CUDA_ARCHITECTURES], [those to compile for, such as "80 90"; the first also as PTX])
AS_IF([test "$with_cuda" = no], [NVCC=], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])])
AS_IF([test "$with_cuda" = yes && test -z "$NVCC"], [AC_MSG_ERROR([nvcc is missing])])
AS_IF([test -n "$NVCC"], [
    known=$("$NVCC" --list-gpu-code 2>/dev/null)
    for number in ${CUDA_ARCHITECTURES:-60 70 75 80 86 89 90 100 120}; do
        echo "$known" | grep -qx "sm_$number" || continue
        # PTX for GPUs that are not named: the oldest, and the first that has bf16.
        if test -z "$CUDA_TARGETS" || test "$number" = 80; then
            CUDA_TARGETS="$CUDA_TARGETS -gencode=arch=compute_$number,code=compute_$number"
        fi
        CUDA_TARGETS="$CUDA_TARGETS -gencode=arch=compute_$number,code=sm_$number"
    done
    AC_MSG_CHECKING([whether $NVCC compiles])
    printf '#include <cublas_v2.h>\n__global__ void nothing() {}\n' >conftest.cu
    AS_IF(["$NVCC" -std=c++17 -c conftest.cu -o conftest.o >conftest.err 2>&1], [AC_MSG_RESULT([yes])], [
        AC_MSG_RESULT([no])
        cat conftest.err >&AS_MESSAGE_LOG_FD
        reason=$(grep -i -m 1 -e error -e fatal conftest.err || head -n 1 conftest.err)
        AS_IF([test "$with_cuda" = yes], [AC_MSG_ERROR([$NVCC cannot compile: $reason])])
        AC_MSG_WARN([building for the CPU alone, because $NVCC cannot compile: $reason])
        NVCC=])
    rm -f conftest.cu conftest.o conftest.err])
AC_SUBST([CUDA_TARGETS])
AM_CONDITIONAL([CUDA], [test -n "$NVCC"])

AC_ARG_WITH([sentencepiece], [AS_HELP_STRING([--without-sentencepiece], [leave out subwords for translation])])
have_sentencepiece=no
AS_IF([test "$with_sentencepiece" != no && $CXX --version >/dev/null 2>&1],
      [PKG_CHECK_MODULES([SENTENCEPIECE], [sentencepiece], [have_sentencepiece=yes], [:])])
AS_IF([test "$with_sentencepiece$have_sentencepiece" = yesno],
      [AC_MSG_ERROR([SentencePiece or a C++ compiler is missing (Debian: libsentencepiece-dev, g++)])])
AM_CONDITIONAL([SENTENCEPIECE], [test "$have_sentencepiece" = yes])

AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [leave out training on several ranks])])
have_mpi=no
for package in ompi-c mpich; do
    AS_IF([test "$with_mpi" != no && test "$have_mpi" = no], [PKG_CHECK_MODULES([MPI], [$package], [have_mpi=yes], [:])])
done
AS_IF([test "$with_mpi$have_mpi" = yesno], [AC_MSG_ERROR([MPI is missing (Debian: libopenmpi-dev)])])
AM_CONDITIONAL([MPI], [test "$have_mpi" = yes])

AC_ARG_WITH([dygraphs], [AS_HELP_STRING([--with-dygraphs=FOLDER], [where dygraph.min.js is, for the charts of reports])],
            [], [with_dygraphs=/usr/share/javascript/dygraphs])
AS_IF([test -f "$with_dygraphs/dygraph.min.js"], [AC_SUBST([DYGRAPHS], [$with_dygraphs])],
      [test "$with_dygraphs" = no], [], [AC_MSG_WARN([without dygraphs (Debian: libjs-dygraphs), no report can be written])])
AM_CONDITIONAL([DYGRAPHS], [test -n "$DYGRAPHS"])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror]) AC_SUBST([NVCC_WERROR], [-Werror=all-warnings])])

AC_CONFIG_FILES([Makefile stoker.pc])
AC_OUTPUT
