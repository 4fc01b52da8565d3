# Reset code for two RV64 harts, each with 64 KiB of stack. Hart 0 sets the statics up, and then
# rings hart 1.
.section .text.start, "ax"
.globl _start
_start:
    csrr a0, mhartid
    la sp, stack_top
    slli t0, a0, 16
    sub sp, sp, t0
    la t0, trap
    csrw mtvec, t0
    li t0, 8
    csrw mie, t0
    beqz a0, 2f
1:  wfi
    csrr t0, mip
    andi t0, t0, 8
    beqz t0, 1b
    fence
    tail main

2:  la t0, data_start
    la t1, data_end
    la t2, bss_end
    la t3, data_image
3:  li t4, 0
    bgeu t0, t1, 4f
    lb t4, 0(t3)
4:  sb t4, 0(t0)
    addi t0, t0, 1
    addi t3, t3, 1
    bltu t0, t2, 3b
    fence
    li t0, 0x2000004
    li t1, 1
    sw t1, 0(t0)
    tail main

.macro each_temporary operation
    .set slot, 0
    .irp register, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
        \operation \register, slot(sp)
        .set slot, slot + 8
    .endr
.endm

.balign 4
trap:
    addi sp, sp, -128
    each_temporary sd
    call interrupt
    each_temporary ld
    addi sp, sp, 128
    mret
