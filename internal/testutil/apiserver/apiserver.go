// Package apiserver runs etcd and kube-apiserver on loopback, for tests that need no nodes. Its addresses and paths are
// fixed, and its processes and mount end with the sandbox's namespaces.
package apiserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/zonal-csi/zonal/internal/testutil"
	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
	"github.com/zonal-csi/zonal/internal/testutil/testbed"
)

const (
	// URL is the API server's.
	URL = "https://127.0.0.1:6443"
	// EtcdURL is where the API server stores its objects.
	EtcdURL = "http://127.0.0.1:2379"
	// StateDir is a tmpfs.
	StateDir = "/run"
	// Admin names a kubeconfig that Start writes.
	Admin = "admin"
	// Controller names the one for the controller's service account.
	Controller = "controller"

	controllerAccount = "system:serviceaccount:kube-system:ebs-csi-controller-sa"
)

// Program returns the path of a program of Kubernetes.
func Program(name string) string { return testbed.Binary("deps/kubernetes/bin/" + name) }

// Kubeconfig returns the path of a user's kubeconfig.
func Kubeconfig(user string) string { return filepath.Join(StateDir, user+".kubeconfig") }

// WriteKubeconfig writes that file.
func WriteKubeconfig(user string, server clientcmdapi.Cluster, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: user, Contexts: map[string]*clientcmdapi.Context{user: {Cluster: user, AuthInfo: user}},
		Clusters: map[string]*clientcmdapi.Cluster{user: &server}, AuthInfos: map[string]*clientcmdapi.AuthInfo{user: {Token: token}},
	}, Kubeconfig(user))
}

// Kubectl repeats a command until it succeeds.
func Kubectl(ctx context.Context, args ...string) error {
	return testutil.Poll(ctx, "kubectl "+strings.Join(args, " "), 200*time.Millisecond, 5*time.Minute, func() error {
		command := exec.CommandContext(ctx, Program("kubectl"), append(args, "--kubeconfig="+Kubeconfig(Admin), "--cache-dir="+StateDir+"/cache")...)
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
}

// Start empties the folder logs, and returns once the API server is ready. etcd is a program's path, and flags are the API server's.
func Start(ctx context.Context, logs, etcd string, flags ...string) error {
	if !sandbox.Inside() {
		return errors.New("the API server needs namespaces of its own")
	}
	if err := errors.Join(os.RemoveAll(logs), os.MkdirAll(logs, 0o750), unix.Mount("tmpfs", StateDir, "tmpfs", 0, "")); err != nil {
		return err
	}
	adminToken, controllerToken := rand.Text(), rand.Text()
	tokens := adminToken + ",admin,1,system:masters\n" + controllerToken + "," + controllerAccount + ",2\n"
	server := clientcmdapi.Cluster{Server: URL, CertificateAuthority: StateDir + "/apiserver.crt"}
	run := func(name string, command ...string) error {
		_, err := testbed.StartProcess(logs, name, command...)
		return err
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err = errors.Join(err,
		os.WriteFile(StateDir+"/tokens", []byte(tokens), 0o600), os.WriteFile(StateDir+"/key", key, 0o600),
		WriteKubeconfig(Admin, server, adminToken), WriteKubeconfig(Controller, server, controllerToken),
		run("etcd", etcd, "--data-dir="+StateDir+"/etcd", "--listen-client-urls="+EtcdURL, "--advertise-client-urls="+EtcdURL, "--listen-peer-urls=http://127.0.0.1:2380"),
		run("kube-apiserver", append([]string{
			"env", "GOGC=400", Program("kube-apiserver"), "--etcd-servers=" + EtcdURL, "--cert-dir=" + StateDir,
			"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
			"--token-auth-file=" + StateDir + "/tokens", "--authorization-mode=RBAC", "--allow-privileged", "--enable-priority-and-fairness=false",
			"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition", "--service-account-issuer=" + URL,
			"--service-account-key-file=" + StateDir + "/key", "--service-account-signing-key-file=" + StateDir + "/key",
		}, flags...)...),
	); err != nil {
		return err
	}
	return Kubectl(ctx, "get", "--raw=/readyz")
}
