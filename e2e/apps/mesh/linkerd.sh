#!/bin/sh
# Redirects a pod's traffic to the stand-in for Linkerd's proxy, as that mesh's init container does.
set -e
iptables -t nat -A PREROUTING -p tcp -m multiport --dports 4190,4191 -j RETURN
iptables -t nat -A PREROUTING -p tcp -j REDIRECT --to-ports 4143
iptables -t nat -A OUTPUT -m owner --uid-owner 2102 -j RETURN
iptables -t nat -A OUTPUT -o lo -j RETURN
iptables -t nat -A OUTPUT -p tcp -j REDIRECT --to-ports 4140
