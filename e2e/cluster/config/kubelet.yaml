apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
address: "@NODE_IP@"
cgroupDriver: cgroupfs
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
failSwapOn: false
maxPods: 250
oomScoreAdj: 0
resolvConf: ""
clusterDNS: ["@FIRST_IP@"]
clusterDomain: cluster.local
# Image collection is off because nothing can be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
volumePluginDir: "@NODE_STATE@/volume-plugins"
