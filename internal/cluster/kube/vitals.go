package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/talward/talward/internal/model/facts"
)

// ReadVitals reads what a diagnosis needs. What fails is listed in Unread.
func (c *Client) ReadVitals(ctx context.Context) facts.KubernetesVitals {
	v := facts.KubernetesVitals{Unread: map[string]string{}}
	note := func(what string, err error) {
		if err != nil {
			v.Unread[what] = Reason(err)
		}
	}
	note("the Nodes' conditions", c.readNodeVitals(ctx, &v))
	note("the bootstrap tokens", c.readTokens(ctx, &v))
	// A second try tells a dead endpoint from one that is moving.
	if v.Endpoint = c.ReadEndpoint(ctx); v.Endpoint.Problem != "" && v.Endpoint.Fault == "" {
		v.Endpoint = c.ReadEndpoint(ctx)
	}
	return v
}

func (c *Client) readNodeVitals(ctx context.Context, v *facts.KubernetesVitals) error {
	list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	v.Nodes = make(map[string]facts.NodeVitals, len(list.Items))
	for _, node := range list.Items {
		holds := map[corev1.NodeConditionType]bool{}
		silent := false
		for _, condition := range node.Status.Conditions {
			silent = silent || condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown
			holds[condition.Type] = condition.Status == corev1.ConditionTrue
		}
		seen := facts.NodeVitals{
			DiskPressure: holds[corev1.NodeDiskPressure], MemoryPressure: holds[corev1.NodeMemoryPressure],
			PIDPressure: holds[corev1.NodePIDPressure], Silent: silent, TalosCordon: node.Annotations["talos.dev/cordoned"] != "",
		}
		for _, owner := range node.ManagedFields {
			if owner.FieldsV1 != nil && bytes.Contains(owner.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`)) {
				seen.CordonedBy = owner.Manager
			}
		}
		v.Nodes[node.Name] = seen
	}
	return nil
}

func (c *Client) readTokens(ctx context.Context, v *facts.KubernetesVitals) error {
	onlyTokens := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)}
	list, err := c.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, onlyTokens)
	if err != nil {
		return err
	}
	v.Tokens = map[string]bool{}
	for _, secret := range list.Items {
		if token, ok := tokenIn(&secret); ok {
			v.Tokens[facts.TokenHash(token)] = true
		}
	}
	return nil
}

// Served returns the span of the certificate that the API server at a host and port
// shows, valid or not.
func (c *Client) Served(ctx context.Context, address string) facts.Validity {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := c.dial(ctx, address)
	if refused, ok := errors.AsType[*untrusted](err); ok {
		return facts.Validity{From: refused.leaf.NotBefore, Until: refused.leaf.NotAfter}
	} else if err != nil {
		return facts.Validity{}
	}
	defer conn.Close()
	certificate := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	return facts.Validity{From: certificate.NotBefore, Until: certificate.NotAfter}
}
