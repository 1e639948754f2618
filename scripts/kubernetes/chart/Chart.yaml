apiVersion: v2
name: mndiag
description: Tests the GPUs of a cluster's nodes together, once or every night.
version: 0.2.0
