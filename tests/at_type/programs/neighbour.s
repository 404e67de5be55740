# A class whose virtual table is followed at once by an array of other functions.
	.macro function name
	.text
	.type \name, @function
\name:	.cfi_startproc
	ret
	.cfi_endproc
	.size \name, 1
	.endm

	function method
	function callback
	.globl main
main:	leaq callbacks(%rip), %rax
	xorl %eax, %eax
	ret

	.section .rodata
name:	.string "3Job"
	.section .data.rel.ro, "aw"
	.balign 8
type:	.quad _ZTVN10__cxxabiv117__class_type_infoE+16, name
table:	.quad 0, type, method
callbacks:
	.quad callback
	.section .note.GNU-stack, "", @progbits
