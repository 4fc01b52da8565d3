/* Reset code for one RV32 hart: a stack, the statics, then main. */
    .section .text.start, "ax"
    .globl _start
_start:
    la sp, stack_top
    la t0, trap
    csrw mtvec, t0

    la t0, data_start
    la t1, data_end
    la t2, data_image
1:  bgeu t0, t1, 2f
    lw t3, 0(t2)
    sw t3, 0(t0)
    addi t0, t0, 4
    addi t2, t2, 4
    j 1b

2:  la t0, bss_start
    la t1, bss_end
3:  bgeu t0, t1, 4f
    sw zero, 0(t0)
    addi t0, t0, 4
    j 3b

4:  call main
    tail board_exit

    .balign 4
trap:
    li a0, 134
    tail board_exit

/* The debugger knows a semihosting call by these three uncompressed instructions. */
    .text
    .globl semihost
    .balign 16
    .option norvc
semihost:
    slli zero, zero, 0x1f
    ebreak
    srai zero, zero, 7
    ret
