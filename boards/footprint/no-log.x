/* Without a log, defmt's markers would only mislead a decoder. */
SECTIONS { /DISCARD/ : { *(.defmt .defmt.*) } }
