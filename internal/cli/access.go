package cli

import (
	"time"

	"github.com/siderolabs/crypto/x509"
	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
)

func (a *app) talosconfigCommand() *cobra.Command {
	return a.accessCommand("talosconfig", "Print an administrator's config for talosctl",
		"Its endpoints are the control planes. It names no default node, so that no command\nreaches one by accident: pass --nodes to talosctl.",
		func(cluster *spec.Cluster, bundle *secrets.Bundle, lifetime time.Duration) ([]byte, error) {
			credentials, err := bundle.TalosAdmin(lifetime)
			if err != nil {
				return nil, err
			}
			var endpoints []string
			for _, node := range cluster.ControlPlanes() {
				endpoints = append(endpoints, node.Address)
			}
			client := &x509.PEMEncodedCertificateAndKey{Crt: credentials.Certificate, Key: credentials.Key}
			return talosconfig.NewConfig(cluster.Name.Value, endpoints, credentials.CA, client).Bytes()
		})
}

func (a *app) kubeconfigCommand() *cobra.Command {
	return a.accessCommand("kubeconfig", "Print an administrator's config for kubectl",
		"Its server is the cluster file's endpoint.",
		func(cluster *spec.Cluster, bundle *secrets.Bundle, lifetime time.Duration) ([]byte, error) {
			credentials, err := bundle.KubernetesAdmin("admin", lifetime)
			if err != nil {
				return nil, err
			}
			name, user := cluster.Name.Value, "admin@"+cluster.Name.Value
			admin := &clientcmdapi.AuthInfo{ClientCertificateData: credentials.Certificate, ClientKeyData: credentials.Key}
			return clientcmd.Write(clientcmdapi.Config{
				Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cluster.Endpoint.Value, CertificateAuthorityData: credentials.CA}},
				AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: admin},
				Contexts:       map[string]*clientcmdapi.Context{user: {Cluster: name, AuthInfo: user, Namespace: "default"}},
				CurrentContext: user,
			})
		})
}

func (a *app) accessCommand(
	name, short, details string, issue func(*spec.Cluster, *secrets.Bundle, time.Duration) ([]byte, error),
) *cobra.Command {
	var lifetime time.Duration
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Long: short + ", with a new certificate made from the secrets.\n" + details +
			"\n\nIt contacts no machine. The output is a credential: if redirected to a file,\n" +
			"that file gets mode 0600, and Git is told to ignore it.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if lifetime <= 0 {
				return finding.Usage.Errorf("--ttl must be above zero")
			}
			cluster, bundle, findings := a.loadSecrets(command.Context())
			if cluster == nil {
				return findings
			}
			text, err := issue(cluster, bundle, lifetime)
			if err == nil {
				err = safefile.Protect(command.Context(), a.stdout, a.log.Line)
			}
			if err == nil {
				_, err = a.stdout.Write(text)
			}
			return err
		},
	}
	command.Flags().DurationVar(&lifetime, "ttl", 365*24*time.Hour, "how long the certificate is valid")
	return command
}
