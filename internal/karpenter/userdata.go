package karpenter

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	hcloudv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/userdata"
)

// bootData is a class's user data. It holds secrets.
type bootData struct {
	// config is nil for user data that is passed on as sent.
	config      *userdata.Config
	plain, sent string
	hash        string
}

// forNodes returns the user data for servers whose Nodes are to have these taints.
func (d bootData) forNodes(taints []corev1.Taint) (string, verdict) {
	if d.config == nil {
		return d.sent, verdict{status: metav1.ConditionTrue}
	}
	text, err := d.config.Amend(taints)
	if err != nil {
		return "", rejected(finding.From(err, finding.UserDataInvalid))
	}
	return text, verdict{status: metav1.ConditionTrue}
}

func (p *Provider) checkUserData(ctx context.Context, class *HCloudNodeClass, pools []karpv1.NodePool) verdict {
	data, v := p.userData(ctx, class)
	if !v.ok() {
		return v
	}
	for _, pool := range pools {
		if _, v := data.forNodes(slices.Concat(pool.Spec.Template.Spec.Taints, pool.Spec.Template.Spec.StartupTaints)); !v.ok() {
			v.message = fmt.Sprintf("with the taints of NodePool %s, %s", pool.Name, v.message)
			return v
		}
	}
	class.Status.UserDataHash, class.Status.Reserved = data.hash, nil
	if data.config != nil {
		class.Status.Reserved = reservedBy(data.config)
	}
	return v
}

// userData reads and judges a class's user data.
func (p *Provider) userData(ctx context.Context, class *HCloudNodeClass) (bootData, verdict) {
	raw := []byte(class.Spec.UserData)
	if ref := class.Spec.UserDataSecretRef; ref != nil {
		var v verdict
		if raw, v = p.readSecret(ctx, ref); !v.ok() {
			return bootData{}, v
		}
	}
	if len(raw) == 0 {
		return bootData{hash: scriptHash(nil)}, passed("NoUserData", "there is no user data: servers join only if the image holds their config")
	}
	plain, err := userdata.Decode(raw)
	if err != nil {
		return bootData{}, rejected(finding.From(err, finding.UserDataInvalid))
	}
	if class.Spec.ImageSelector.Family != hcloudv1.FamilyTalos {
		return passOn(raw, plain, "user data for Ubuntu is passed on unchecked")
	}
	config, err := userdata.Parse(plain)
	if err != nil && userdata.IsPartial(plain) {
		return passOn(raw, plain, "the user data has no machine section, as with Omni, and is passed on unchecked")
	} else if err != nil {
		return bootData{}, rejected(finding.From(err, finding.UserDataInvalid))
	}
	cluster, doubts := p.cluster(ctx, config)
	if findings := config.Check(cluster).Errors(); len(findings) > 0 {
		return bootData{}, rejected(findings)
	}
	data := bootData{config: config, plain: string(plain), hash: config.Fingerprint()}
	if len(doubts) > 0 {
		return data, passed("PartlyChecked", "it is a Talos worker config, but %s", strings.Join(doubts, ", and "))
	}
	return data, passed("WorkerConfig", "it is a Talos worker config of this cluster, and the cluster accepts its token")
}

func (p *Provider) readSecret(ctx context.Context, ref *hcloudv1.SecretKeyRef) ([]byte, verdict) {
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	if len(validation.IsDNS1123Label(ref.Namespace))+len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return nil, failed("UserDataSecretNotFound", "no Secret can be called %q", key)
	}
	switch err := p.Live.Get(ctx, key, &secret); {
	case apierrors.IsNotFound(err):
		return nil, failed("UserDataSecretNotFound", "there is no Secret %s", key)
	case apierrors.IsForbidden(err):
		return nil, failed("UserDataSecretForbidden", "the provider may not read Secret %s: "+
			"add {namespace: %s, name: %s} to userDataSecrets in the chart's values", key, ref.Namespace, ref.Name)
	case err != nil:
		return nil, unchecked("UserDataCheckFailed", fmt.Errorf("reading Secret %s: %w", key, err))
	case len(secret.Data[ref.Key]) == 0:
		return nil, failed("UserDataKeyMissing", "Secret %s has nothing under the key %q", key, ref.Key)
	}
	return secret.Data[ref.Key], verdict{status: metav1.ConditionTrue}
}

// cluster gathers what a config is checked against, and says what it could not find out.
func (p *Provider) cluster(ctx context.Context, config *userdata.Config) (cluster userdata.Cluster, doubts []string) {
	var published corev1.ConfigMap
	err := p.Live.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-root-ca.crt"}, &published)
	if cluster.CA = []byte(published.Data["ca.crt"]); apierrors.IsNotFound(err) {
		cluster.CA = p.CA
	}
	if len(cluster.CA) == 0 {
		doubts = append(doubts, "its CA was not checked, because ConfigMap kube-system/kube-root-ca.crt could not be read")
	}
	if config.TokenID() == "" {
		return cluster, doubts
	}
	known := kube.ReviewToken(config.Token(), func(review *authenticationv1.TokenReview) (*authenticationv1.TokenReview, error) {
		return review, p.Kube.Create(ctx, review)
	})
	if cluster.TokenRejected = known == facts.No; known == facts.Unknown {
		doubts = append(doubts, "its token was not checked, because a TokenReview gave no answer")
	}
	return cluster, doubts
}

var userDataReasons = map[finding.Code]string{
	finding.UserDataControlPlane: "ControlPlaneConfig",
	finding.UserDataWrongCA:      "WrongClusterCA",
	finding.UserDataToken:        "TokenRejected",
	finding.UserDataHostname:     "FixedHostname",
	finding.UserDataTooLarge:     "UserDataTooLarge",
}

func rejected(findings finding.List) verdict {
	reason, known := userDataReasons[findings[0].Code]
	if !known {
		reason = "UserDataInvalid"
	}
	var causes []string
	for _, f := range findings {
		if f.Fix != "" {
			f.Message += " (fix: " + f.Fix + ")"
		}
		causes = append(causes, f.Message)
	}
	return failed(reason, "%s", strings.Join(causes, "; "))
}

// passOn is for user data that is no whole Talos config. It is sent unpacked, unless it fits only as it came.
func passOn(raw, plain []byte, why string) (bootData, verdict) {
	for _, text := range [][]byte{plain, raw} {
		if len(text) <= userdata.Limit && utf8.Valid(text) {
			return bootData{plain: string(plain), sent: string(text), hash: scriptHash(plain)}, passed("PassedThrough", "%s", why)
		}
	}
	return bootData{}, failed("UserDataTooLarge", "the user data has %d bytes, and Hetzner takes %d bytes of text", len(plain), userdata.Limit)
}

// joinTokens matches those of kubeadm, k3s, RKE2 and Omni, by their form or by the name before them.
var joinTokens = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b|\bK10[0-9a-f]{64}::[^\s"']+|` +
	`(?:--token[= ]|\b(?:K3S|RKE2)_TOKEN=|\btoken: )["']?[^\s"']+|\bjointoken=[^\s"'&]+`)

// scriptHash must give the same for the same text in every release, or an upgrade replaces servers.
func scriptHash(text []byte) string {
	sum := sha256.Sum256(joinTokens.ReplaceAll(text, nil))
	return fmt.Sprintf("%s-%x", userdata.FingerprintVersion, sum[:16])
}
