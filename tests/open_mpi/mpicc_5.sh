#!/bin/sh
# Answers as the compiler wrapper of a version that the component does not support.
echo "mpicc: Open MPI 5.0.11 (Language: C)"
