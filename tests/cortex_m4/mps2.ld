/* QEMU's mps2-an386 has 4 MB at each of these addresses, and loads the data where it is used. */
MEMORY {
    CODE : ORIGIN = 0x00000000, LENGTH = 4M
    DATA : ORIGIN = 0x20000000, LENGTH = 4M
}
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) KEEP(*(.init)) KEEP(*(.fini)) *(.rodata*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .data : { *(.data*) } > DATA
    .bss : { __bss_start__ = .; *(.bss*) *(COMMON) __bss_end__ = .; } > DATA
    end = .;
    __end__ = .;
    __stack = ORIGIN(DATA) + LENGTH(DATA);
}
