//! The copy and fill routines that the compiler calls, as byte loops.
//!
//! Rust's own are written for speed and take 880 bytes. Firmware that is short of flash links
//! small ones, as newlib-nano's are. They are counted in whichever image calls them.

core::arch::global_asm!(
    r#"
    .macro routine names:vararg
    .irp name, \names
    .globl \name
    .thumb_func
\name:
    .endr
    .endm

    .section .text.small_copy, "ax"
    routine __aeabi_memcpy, __aeabi_memcpy4, __aeabi_memcpy8
1:  subs r2, #1
    bcc 2f
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    b 1b
2:  bx lr

    .section .text.small_move, "ax"
    routine __aeabi_memmove, __aeabi_memmove4, __aeabi_memmove8
    cmp r0, r1
    bls 2f
1:  subs r2, #1
    bcc 4f
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    b 1b
2:  adds r2, r0
3:  cmp r0, r2
    beq 4f
    ldrb r3, [r1]
    strb r3, [r0]
    adds r0, #1
    adds r1, #1
    b 3b
4:  bx lr

    .section .text.small_fill, "ax"
    routine __aeabi_memclr, __aeabi_memclr4, __aeabi_memclr8
    movs r2, #0
    routine __aeabi_memset, __aeabi_memset4, __aeabi_memset8
1:  subs r1, #1
    bcc 2f
    strb r2, [r0, r1]
    b 1b
2:  bx lr
"#
);
