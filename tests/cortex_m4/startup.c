/* Starts a program on QEMU's mps2-an386, a Cortex-M4F, and measures each call of STEP. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define COPROCESSOR_ACCESS REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK_COUNT REGISTER(0xE000E018)

extern void _start(void);
extern char __stack[];

static void reset(void)
{
    COPROCESSOR_ACCESS |= 0xFu << 20;
    __asm__ volatile("dsb\n isb");
    SYSTICK_RELOAD = 0xFFFFFF;
    SYSTICK_CONTROL = 5; /* On, from the processor's clock. */
    _start();
}

static void fault(void)
{
    _Exit(3);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {__stack, {reset, fault, fault}};

#ifdef STEP
#define JOINED(a, b) a##b
#define NAMED(prefix, name) JOINED(prefix, name)
enum { PAINTED = 1 << 14, PAINT = 0x5AFEC0DE };

int NAMED(__real_, STEP)(void *state, const void *in, void *out);

/* The stack's depth is that of the lowest word which has lost its paint. */
int NAMED(__wrap_, STEP)(void *state, const void *in, void *out)
{
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (int word = 1; word <= PAINTED; ++word) top[-word] = PAINT;

    const uint32_t before = SYSTICK_COUNT;
    const int status = NAMED(__real_, STEP)(state, in, out);
    const unsigned long ticks = (before - SYSTICK_COUNT) & 0xFFFFFF;

    int depth = PAINTED;
    while (depth > 0 && top[-depth] == PAINT) --depth;
    printf("measured %lu %d %d\n", ticks, 4 * depth, (int)sizeof(STATE));
    return status;
}
#endif
