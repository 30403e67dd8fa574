/* The ledger, which is the file that EMULATION_LEDGER names. It gets a line for each operation of
 * the device, in order: its kind, its arithmetic on matrices, and the bytes that it moves. A
 * graph has the number of its nodes in place of the bytes.
 *
 * So that a large model can be counted, EMULATION_SKIPS=products leaves out the arithmetic of
 * matrices, and EMULATION_SKIPS=kernels the kernels too. Device memory then starts as zeros.
 *
 * A kernel's bytes are measured only with EMULATION_SKIPS=products. Page faults show which pieces
 * of device memory it reads and which it writes. Each piece counts once, as if a cache held it
 * while the kernel runs. */
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <sys/mman.h>

namespace
{
constexpr size_t PIECE = 64 << 10, WRITE_FAULT = 2;

FILE *const ledger = getenv("EMULATION_LEDGER") ? fopen(getenv("EMULATION_LEDGER"), "w") : nullptr;
const char *const skipped = getenv("EMULATION_SKIPS");
char *watched;
size_t watched_bytes, faults;
struct sigaction earlier;

void open_piece(int, siginfo_t *fault, void *context)
{
    size_t at = static_cast<size_t>(static_cast<char *>(fault->si_addr) - watched) / PIECE * PIECE;
    bool writes = static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_ERR] & WRITE_FAULT;
    if (at >= watched_bytes ||
        mprotect(watched + at, PIECE, writes ? PROT_READ | PROT_WRITE : PROT_READ))
        sigaction(SIGSEGV, &earlier, nullptr);
    faults++;
}
} // namespace

const bool emulation::skips_products = skipped,
           emulation::skips_kernels = skipped && !strcmp(skipped, "kernels");
double emulation::kernel_flops;

void emulation::ledger_note(const char *what, double flops, double bytes)
{
    if (ledger)
        fprintf(ledger, "%s %.0f %.0f\n", what, flops, bytes);
}

void emulation::ledger_watch(char *memory, size_t bytes)
{
    static char room[1 << 16]; /* a fiber's stack is too small for a signal */
    stack_t own = {room, 0, sizeof room};
    sigaltstack(&own, nullptr);
    if (watched)
        return;
    struct sigaction counting = {};
    counting.sa_sigaction = open_piece;
    counting.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &counting, &earlier);
    watched = memory;
    watched_bytes = bytes;
}

void emulation::ledger_run(const Work &kernel)
{
    kernel_flops = faults = 0;
    if (!skips_kernels) {
        mprotect(watched, watched_bytes, PROT_NONE);
        kernel();
    }
    ledger_note("kernel", kernel_flops, static_cast<double>(faults * PIECE));
}
