#![cfg_attr(fuzzing, no_main)]
ht_fuzz::target!(links);
