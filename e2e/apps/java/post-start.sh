#!/bin/sh
echo ran >>/dev/shm/started
