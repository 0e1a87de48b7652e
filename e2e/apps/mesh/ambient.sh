#!/bin/sh
# Enrols the pod whose network this runs in, as the node agent of Istio's ambient mode does, and then is its ztunnel.
#
#   ambient.sh KUBELET_ADDRESS
set -e
# The app's answers go to its callers' addresses, and must come back to ztunnel all the same.
/ip rule add fwmark 0x111/0xfff lookup 100
/ip route add local 0.0.0.0/0 dev lo table 100
iptables -t mangle -A PREROUTING -m mark --mark 0x539/0xfff -j CONNMARK --set-xmark 0x111/0xfff
iptables -t mangle -A OUTPUT -m connmark --mark 0x111/0xfff -j CONNMARK --restore-mark

# Istio knows the kubelet's probes by an address that it gives them on the node.
iptables -t nat -A PREROUTING -s "$1" -p tcp -j ACCEPT
iptables -t nat -A PREROUTING ! -d 127.0.0.1 -p tcp ! --dport 15008 -m mark ! --mark 0x539/0xfff -j REDIRECT --to-ports 15006
iptables -t nat -A OUTPUT -p tcp -m mark --mark 0x111/0xfff -j ACCEPT
iptables -t nat -A OUTPUT ! -d 127.0.0.1 -o lo -j ACCEPT
iptables -t nat -A OUTPUT ! -d 127.0.0.1 -p tcp -m mark ! --mark 0x539/0xfff -j REDIRECT --to-ports 15001
exec /lull-fixture ztunnel
