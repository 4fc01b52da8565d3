#!/bin/sh
# Answers as the compiler wrapper of a version that the component does not support.
echo "mpicc: Open MPI 6.0.1 (Language: C)"
