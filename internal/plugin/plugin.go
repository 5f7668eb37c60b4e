// Package plugin is what the commands of kubectl-zonal share: the flags, the cluster, and the forms of output.
package plugin

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// Env holds the global flags and the standard streams.
type Env struct {
	genericiooptions.IOStreams

	Flags      *genericclioptions.ConfigFlags
	DriverName string
}

// Cluster is the cluster that the flags name.
type Cluster struct {
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface
	// Namespace comes from -n, or else from the kubeconfig's context.
	Namespace  string
	DriverName string

	config *rest.Config
}

// Connect builds the clients. It sends no request.
func (e *Env) Connect() (_ *Cluster, err error) {
	c := &Cluster{DriverName: e.DriverName}
	if c.config, err = e.Flags.ToRESTConfig(); err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	c.config.QPS, c.config.Burst = 50, 100
	// client-go logs what it cannot return, as when an exec that is no longer needed is cancelled.
	klog.SetLogger(klog.Logger{})
	c.config.WarningHandler = rest.NewWarningWriter(e.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	if c.Namespace, _, err = e.Flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	if c.Kube, err = kubernetes.NewForConfig(c.config); err != nil {
		return nil, err
	}
	c.Dynamic, err = dynamic.NewForConfig(c.config)
	return c, err
}

// CompletePVCs completes a first argument with the namespace's PVCs.
func (e *Env) CompletePVCs(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	c, err := e.Connect()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	pvcs, err := c.Kube.CoreV1().PersistentVolumeClaims(c.Namespace).List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	for _, pvc := range pvcs.Items {
		if strings.HasPrefix(pvc.Name, typed) {
			names = append(names, pvc.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// CompleteNamespaces completes -n.
func (e *Env) CompleteNamespaces(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if c, err := e.Connect(); err == nil {
		if list, err := c.Kube.CoreV1().Namespaces().List(cmd.Context(), metav1.ListOptions{}); err == nil {
			for _, namespace := range list.Items {
				names = append(names, namespace.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
