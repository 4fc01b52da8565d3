//! Groups, communicators and topologies, through the C library.

use ht_tests::c_test;

c_test!(groups, [1, 2, 5]);
c_test!(communicators, [1, 2, 3, 7]);
c_test!(topologies, [1, 2, 6, 9]);
c_test!(many_communicators, [2]);
