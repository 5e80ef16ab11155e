# Releases of Talos that mishandle a config which they accept, from Talos's issues and commits.
#
# releases  from the first that has the defect to the first that has not, for each minor version
# at        v1alpha1 paths, or kinds with keys below them
# when      CEL on object.value, which is what stands there; object.kubernetes is the minor version
# leaves    asks "when" about each single value below, and not about the whole
# harm      continues "On Talos vX, SETTING ..."
# outage    makes it an error, and otherwise it is a warning
- releases: [{from: v1.13.3, fixed: v1.13.4}]
  controlPlane: true
  at: [cluster.scheduler.config]
  leaves: true
  when: type(object.value) == int
  harm: is an integer, on which Talos panics and then starts no control-plane pod
  outage: true
  link: https://github.com/siderolabs/talos/issues/13445
- releases: [{from: v1.13.1, fixed: v1.13.3}]
  controlPlane: true
  at: [cluster.scheduler.config]
  when: object.kubernetes < 36 && object.value.?profiles.orValue([]).exists(p, has(p.plugins))
  harm: has plugins, to which Talos adds fields that a scheduler before Kubernetes 1.36 exits on
  outage: true
  link: https://github.com/siderolabs/talos/issues/13350
- releases: [{from: v1.13.0, fixed: v1.13.6}]
  at: [machine.kubelet.extraArgs]
  when: &listed object.value.exists(flag, type(object.value[flag]) == list)
  harm: &undecoded has a list, which Talos fails to decode
  outage: true
  link: https://github.com/siderolabs/talos/pull/13674
- releases: [{from: v1.13.0, fixed: v1.13.6}]
  controlPlane: true
  at: [cluster.apiServer.extraArgs, cluster.controllerManager.extraArgs, cluster.scheduler.extraArgs, cluster.proxy.extraArgs, cluster.etcd.extraArgs]
  when: *listed
  harm: *undecoded
  outage: true
  link: https://github.com/siderolabs/talos/pull/13674
- releases: [{from: v1.13.0, fixed: v1.13.1}]
  at: [ResolverConfig]
  when: size(object.value.?searchDomains.?domains.orValue([])) > 0 && size(object.value.?nameservers.orValue([])) == 0
  harm: &unresolved has search domains and no nameservers, which drops the DNS servers from DHCP
  outage: true
  link: https://github.com/siderolabs/talos/issues/13270
- releases: [{from: v1.13.0, fixed: v1.13.1}]
  at: [machine.network]
  when: size(object.value.?searchDomains.orValue([])) > 0 && size(object.value.?nameservers.orValue([])) == 0
  harm: *unresolved
  outage: true
  link: https://github.com/siderolabs/talos/issues/13270
- releases: [{from: v1.12.0, fixed: v1.12.2}]
  at: [RegistryTLSConfig]
  when: "!has(object.value.clientIdentity)"
  harm: has no clientIdentity, on which Talos's registry controller panics
  outage: true
  link: https://github.com/siderolabs/talos/issues/12571
- releases: [{from: v1.12.0, fixed: v1.12.5}]
  at: [NetworkRuleConfig.ingress]
  when: object.value.exists(source, source.subnet.endsWith('/0') && source.?except.orValue('') != '')
  harm: excepts a subnet from a whole address family, which Talos cannot turn into an nftables set, so no firewall rule is applied
  outage: true
  link: https://github.com/siderolabs/talos/issues/12890
- releases: [{from: v1.12.0, fixed: v1.12.7}]
  at: [LinkConfig.routes, BondConfig.routes, BridgeConfig.routes, VLANConfig.routes, DummyLinkConfig.routes, WireguardConfig.routes]
  when: object.value.exists(route, string(route.?table.orValue('main')) != 'main')
  harm: has a route for another table, which Talos puts into the main one
  link: https://github.com/siderolabs/talos/issues/13153
- releases: [{from: v1.12.0, fixed: v1.12.9}, {from: v1.13.0, fixed: v1.13.3}]
  at: [HostnameConfig]
  when: object.value.?auto.orValue('') == 'off' && object.value.?hostname.orValue('') == ''
  harm: "has auto: off and no hostname, which Talos refuses"
  outage: true
  link: https://github.com/siderolabs/talos/pull/13410
- releases: [{from: v1.12.0, fixed: v1.12.2}]
  at: [BondConfig.failOverMac]
  harm: is encoded wrongly, so the bond is not set up
  outage: true
  link: https://github.com/siderolabs/talos/issues/12625
- releases: [{from: v1.12.0, fixed: v1.12.4}]
  at: [SwapVolumeConfig.provisioning]
  when: has(object.value.minSize) && !has(object.value.maxSize)
  harm: has a minSize that Talos ignores, so the swap partition gets 100 MiB
  link: https://github.com/siderolabs/talos/pull/12730
- releases: [{from: v1.12.0, fixed: v1.12.6}]
  at: [VolumeConfig]
  when: object.value.name == 'IMAGECACHE' && has(object.value.encryption)
  harm: has an encryption that Talos ignores, so the image cache is written in the clear
  link: https://github.com/siderolabs/talos/issues/12945
- releases: [{from: v1.13.0, fixed: v1.13.8}]
  at: [ImageVerificationConfig.rules]
  when: object.value.exists(rule, has(rule.publicKey))
  harm: has a publicKey, with which Talos may refuse images that are rightly signed
  link: https://github.com/siderolabs/talos/issues/13886
- releases: [{from: v1.12.0, fixed: v1.12.5}]
  at: [UserVolumeConfig, ExistingVolumeConfig]
  harm: may be unmounted when the kubelet restarts
  link: https://github.com/siderolabs/talos/pull/12819
- releases: [{from: v1.14.0-rc.2, fixed: v1.14.0}]
  at: [LinkConfig.routes, BondConfig.routes, BridgeConfig.routes, VLANConfig.routes, DummyLinkConfig.routes, WireguardConfig.routes]
  when: object.value.exists(route, route.?destination.orValue('').contains(':') && !has(route.gateway))
  harm: has an IPv6 route without a gateway, which Talos deletes and makes again ten times a second
  link: https://github.com/siderolabs/talos/issues/14164
- releases: [{from: v1.14.0-alpha.2, fixed: v1.14.0-rc.1}]
  controlPlane: true
  at: [cluster.apiServer.extraArgs.authentication-config]
  harm: is a flag that Talos refuses when it renders the API server
  outage: true
  link: https://github.com/siderolabs/talos/issues/14030
