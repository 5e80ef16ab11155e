package kubelet

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
)

// talosFlags are the flags that Talos keeps for itself.
var talosFlags = []string{"bootstrap-kubeconfig", "cert-dir", "config", "container-runtime", "container-runtime-endpoint", "kubeconfig"}

// flagKeys maps each flag to the key of the config that it overrides, if any.
var flagKeys = func() map[string]string {
	keys := map[string]string{}
	for entry := range strings.FieldsSeq(`
		address=address allowed-unsafe-sysctls=allowedUnsafeSysctls cgroup-driver=cgroupDriver cgroups-per-qos=cgroupsPerQOS
		cluster-dns=clusterDNS cluster-domain=clusterDomain container-log-max-files=containerLogMaxFiles
		container-log-max-size=containerLogMaxSize contention-profiling=enableContentionProfiling cpu-cfs-quota=cpuCFSQuota
		cpu-cfs-quota-period=cpuCFSQuotaPeriod cpu-manager-policy=cpuManagerPolicy cpu-manager-policy-options=cpuManagerPolicyOptions
		cpu-manager-reconcile-period=cpuManagerReconcilePeriod enable-controller-attach-detach=enableControllerAttachDetach
		enable-debugging-handlers=enableDebuggingHandlers enable-server=enableServer enforce-node-allocatable=enforceNodeAllocatable
		event-burst=eventBurst event-qps=eventRecordQPS eviction-hard=evictionHard eviction-max-pod-grace-period=evictionMaxPodGracePeriod
		eviction-minimum-reclaim=evictionMinimumReclaim eviction-pressure-transition-period=evictionPressureTransitionPeriod
		eviction-soft=evictionSoft eviction-soft-grace-period=evictionSoftGracePeriod fail-cgroupv1=failCgroupV1 fail-swap-on=failSwapOn
		feature-gates=featureGates file-check-frequency=fileCheckFrequency hairpin-mode=hairpinMode
		healthz-bind-address=healthzBindAddress healthz-port=healthzPort http-check-frequency=httpCheckFrequency
		image-gc-high-threshold=imageGCHighThresholdPercent image-gc-low-threshold=imageGCLowThresholdPercent
		image-service-endpoint=imageServiceEndpoint iptables-drop-bit=iptablesDropBit iptables-masquerade-bit=iptablesMasqueradeBit
		kernel-memcg-notification=kernelMemcgNotification kube-api-burst=kubeAPIBurst kube-api-content-type=contentType
		kube-api-qps=kubeAPIQPS kube-reserved=kubeReserved kube-reserved-cgroup=kubeReservedCgroup
		local-storage-capacity-isolation=localStorageCapacityIsolation make-iptables-util-chains=makeIPTablesUtilChains
		max-open-files=maxOpenFiles max-pods=maxPods memory-manager-policy=memoryManagerPolicy minimum-image-ttl-duration=imageMinimumGCAge
		node-status-max-images=nodeStatusMaxImages node-status-update-frequency=nodeStatusUpdateFrequency oom-score-adj=oomScoreAdj
		pod-cidr=podCIDR pod-max-pids=podPidsLimit pods-per-core=podsPerCore port=port protect-kernel-defaults=protectKernelDefaults
		provider-id=providerID qos-reserved=qosReserved read-only-port=readOnlyPort register-node=registerNode
		register-with-taints=registerWithTaints registry-burst=registryBurst registry-qps=registryPullQPS reserved-cpus=reservedSystemCPUs
		reserved-memory=reservedMemory rotate-certificates=rotateCertificates rotate-server-certificates=serverTLSBootstrap runonce=runOnce
		runtime-request-timeout=runtimeRequestTimeout seccomp-default=seccompDefault serialize-image-pulls=serializeImagePulls
		streaming-connection-idle-timeout=streamingConnectionIdleTimeout sync-frequency=syncFrequency system-reserved=systemReserved
		system-reserved-cgroup=systemReservedCgroup tls-cert-file=tlsCertFile tls-cipher-suites=tlsCipherSuites
		tls-min-version=tlsMinVersion tls-private-key-file=tlsPrivateKeyFile topology-manager-policy=topologyManagerPolicy
		topology-manager-policy-options=topologyManagerPolicyOptions topology-manager-scope=topologyManagerScope
		volume-plugin-dir=volumePluginDir volume-stats-agg-period=volumeStatsAggPeriod

		anonymous-auth application-metrics-count-limit authentication-token-webhook authentication-token-webhook-cache-ttl
		authorization-mode authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl boot-id-file
		cgroup-root client-ca-file cloud-config cloud-provider config-dir container-hints containerd containerd-namespace
		enable-load-reader event-storage-age-limit event-storage-event-limit exit-on-lock-contention
		experimental-allocatable-ignore-eviction experimental-mounter-path global-housekeeping-interval hostname-override
		housekeeping-interval image-credential-provider-bin-dir image-credential-provider-config keep-terminated-pod-volumes
		kubelet-cgroups lock-file log-cadvisor-usage log-flush-frequency log-json-info-buffer-size log-json-split-stream
		log-text-info-buffer-size log-text-split-stream logging-format machine-id-file manifest-url manifest-url-header
		maximum-dead-containers maximum-dead-containers-per-container minimum-container-ttl-duration node-ip node-labels
		pod-infra-container-image pod-manifest-path register-schedulable resolv-conf root-dir runtime-cgroups
		storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password storage-driver-secure
		storage-driver-table storage-driver-user system-cgroups v vmodule`) {
		flag, key, _ := strings.Cut(entry, "=")
		keys[flag] = key
	}
	return keys
}()

// flagGone gives the first Kubernetes without a flag.
var flagGone = map[string]version.Minor{
	"iptables-drop-bit": 31, "iptables-masquerade-bit": 31, "keep-terminated-pod-volumes": 31,
	"cloud-config": 34, "register-schedulable": 34, "pod-infra-container-image": 35,
}

// applyFlags lays the flags over the config, as the kubelet does.
func (j *judge) applyFlags() {
	for _, written := range slices.Sorted(maps.Keys(j.Flags)) {
		flag, values := strings.ReplaceAll(written, "_", "-"), j.Flags[written]
		key, known := flagKeys[flag]
		switch gone, removed := flagGone[flag]; {
		case slices.Contains(talosFlags, written):
			j.reportFlag(written, finding.KubeletInvalid.Errorf("the kubelet flag %s belongs to Talos: %s", flag, ignoredUntilReboot).
				Fixf("take it out"))
		case !known:
			respell := suggest.Respell(strings.TrimLeft(flag, "-"), slices.Sorted(maps.Keys(flagKeys)))
			j.reportFlag(written, refusal(respell, "it has no flag %s", written))
		case removed && j.Kubernetes >= gone:
			j.reportFlag(written, refusal("take it out", "the flag %s was removed in Kubernetes %s", flag, gone))
		case flag == "node-labels":
			j.checkNodeLabels(written, strings.Join(values, ","))
		case flag == "node-ip":
			j.checkNodeIP(written, strings.Join(values, ","))
		case key != "" && len(values) > 0:
			j.override(written, key, values)
		}
	}
}

func (j *judge) override(flag, key string, values []string) {
	field := reflect.ValueOf(&j.KubeletConfiguration).Elem().FieldByIndex(configFields[key].Index)
	text := values[len(values)-1]
	if kind := field.Kind(); kind == reflect.Map || kind == reflect.Slice {
		text = strings.Join(values, ",")
	}
	parsed := reflect.New(field.Type()).Elem()
	if err := parseFlag(key, text, parsed); err != nil {
		j.reportFlag(flag, refusal("correct it, or set "+key+" in the kubelet's config", "the flag %s cannot be %q: %v", flag, text, err))
		return
	}
	if gates, ok := parsed.Interface().(map[string]bool); ok {
		j.mergeGates(flag, gates)
		return
	}
	if _, set := j.Config[key]; set && !reflect.DeepEqual(field.Interface(), parsed.Interface()) {
		j.reportFlag(flag, finding.KubeletFlagWins.Warnf("the flag %s=%s overrides %s in the kubelet's config, which then has no effect",
			flag, text, key).
			Fixf("take the flag out, and keep %s", key))
	}
	field.Set(parsed)
	j.flagOf[key] = flag
}

// parseFlag reads a flag's text into a value of the config.
func parseFlag(key, text string, into reflect.Value) (err error) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	switch value := into.Addr().Interface().(type) {
	case *string:
		*value = text
	case *[]string:
		*value = items
	case *bool:
		if *value, err = strconv.ParseBool(text); err != nil {
			return errors.New("it is not true or false")
		}
	case *int32, *int64:
		number, err := strconv.ParseInt(text, 0, into.Type().Bits())
		if err != nil {
			return errors.New("it is not a whole number")
		}
		into.SetInt(number)
	case *metav1.Duration:
		value.Duration, err = time.ParseDuration(text)
	case *map[string]string:
		separator := "="
		if key == "evictionHard" || key == "evictionSoft" {
			separator = "<"
		}
		*value, err = pairs(items, separator)
	case *map[string]bool:
		*value, err = switches(items)
	case *[]corev1.Taint:
		for _, item := range items {
			name, effect, _ := strings.Cut(item, ":")
			taintKey, taintValue, _ := strings.Cut(name, "=")
			if effect == "" {
				return fmt.Errorf("%s has no effect after a colon", item)
			}
			*value = append(*value, corev1.Taint{Key: taintKey, Value: taintValue, Effect: corev1.TaintEffect(effect)})
		}
	case *[]kubeletconfig.MemoryReservation:
		*value, err = reservations(text)
	}
	return err
}

func pairs(items []string, separator string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range items {
		key, value, ok := strings.Cut(item, separator)
		if !ok {
			return nil, fmt.Errorf("%s has no %s", item, separator)
		}
		values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return values, nil
}

func switches(items []string) (map[string]bool, error) {
	texts, err := pairs(items, "=")
	values := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		if values[key], err = strconv.ParseBool(texts[key]); err != nil {
			return nil, fmt.Errorf("%s is not true or false", key)
		}
	}
	return values, err
}

// reservations reads "0:memory=1Gi,hugepages-1Gi=2Gi;1:memory=2Gi".
func reservations(text string) (list []kubeletconfig.MemoryReservation, _ error) {
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' }) {
		node, limits, _ := strings.Cut(entry, ":")
		number, err := strconv.ParseInt(node, 10, 32)
		amounts, badPair := pairs(strings.Split(limits, ","), "=")
		if err != nil || badPair != nil {
			return nil, errors.New("it is not NODE:memory=SIZE")
		}
		reservation := kubeletconfig.MemoryReservation{NumaNode: int32(number), Limits: corev1.ResourceList{}}
		for name, amount := range amounts {
			if reservation.Limits[corev1.ResourceName(name)], err = resource.ParseQuantity(amount); err != nil {
				return nil, errors.New("a size is not a quantity such as 1Gi")
			}
		}
		list = append(list, reservation)
	}
	return list, nil
}

// MaySetLabel reports whether a kubelet may put the label on its own Node.
func MaySetLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	return !qualified || !under("kubernetes.io") && !under("k8s.io") || kubeletapis.IsKubeletLabel(key)
}

func (j *judge) checkNodeLabels(flag, text string) {
	for label := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(label, "=")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0:
			j.reportFlag(flag, refusal(labelForm, "in node-labels, %s is not a valid label", label))
		case !MaySetLabel(key):
			j.reportFlag(flag, refusal("take it out, and run: kubectl label node NODE "+key+"="+value, "node-labels may not have %s", key))
		}
	}
}

const labelForm = "use at most 63 letters, digits, dots, dashes and underscores, with an optional DOMAIN/ before the key"

func (j *judge) checkNodeIP(flag, text string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		if _, err := netip.ParseAddr(strings.TrimSpace(item)); err != nil {
			j.reportFlag(flag, finding.KubeletInvalid.Errorf("the kubelet flag node-ip has %s, which is not an IP address", item).
				Fixf("give an address, or choose a subnet with nodeIP.validSubnets"))
		}
	}
}
