package management

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/model/facts"
)

// Workload connects to the cluster that has a Cluster API pool's Nodes. Close the client when done.
func (p *Pools) Workload(ctx context.Context, pool *facts.Pool, dialTimeout time.Duration) (*kube.Client, error) {
	c, name := p.clients[pool.Name], clusterName(pool)+"-kubeconfig"
	secret, err := c.resource(corev1.SchemeGroupVersion.WithKind("Secret"), c.place.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("context %s cannot get the Secret %s/%s: %s", c.place.Context, c.place.Namespace, name, kube.Reason(err))
	}
	value, _, _ := unstructured.NestedString(secret.Object, "data", "value")
	config, err := inlineConfig(value)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s/%s %w", c.place.Namespace, name, err)
	}
	return kube.ForConfig(config, nil, kube.Options{DialTimeout: dialTimeout})
}

// inlineConfig takes only what a kubeconfig holds itself. One from a Secret
// must not run a command on the workstation, or send a file of it.
func inlineConfig(encoded string) (*rest.Config, error) {
	// A parser's error can quote the credentials.
	invalid := errors.New("has no valid kubeconfig under the key value")
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, invalid
	}
	kubeconfig, err := clientcmd.Load(text)
	if err != nil {
		return nil, invalid
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	if current == nil {
		return nil, invalid
	}
	cluster, user := kubeconfig.Clusters[current.Cluster], kubeconfig.AuthInfos[current.AuthInfo]
	if cluster == nil || cluster.Server == "" || user == nil {
		return nil, invalid
	}
	return &rest.Config{Host: cluster.Server, BearerToken: user.Token, TLSClientConfig: rest.TLSClientConfig{
		ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData,
		CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
	}}, nil
}
