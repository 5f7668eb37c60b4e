// Package e2e tests an installed Zonal through kubelet and the sidecars, on the local cluster or on AWS.
//
// Tests that call t.Parallel keep to their own namespace. The others restart or reconfigure the
// driver, or take a node down, and Go runs those first, one at a time.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/zonal-csi/zonal/internal/testutil/sandbox"
)

// repository is the checkout's root, from the folder in which the tests run.
const repository = "../.."

// These select the tests of `make e2e-move`, `e2e-manager` and `e2e-recovery`, which only the build tags of those names compile.
const (
	moveTests     = "TestVolumeMove"
	managerTests  = "TestManager"
	recoveryTests = "TestRecovery"
)

type settings struct {
	kubeconfig, overlay, simulator, nodeCommand, incumbentImage, logs string
	operator, auditLog                                                string
}

// cluster is what the tests share.
type cluster struct {
	settings
	config  *rest.Config
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	ec2     *ec2.Client
	// driverNamespace holds the driver's pods.
	driverNamespace string
	driverLogs      logBook
	// temporaryPermissions are those that the driver had while a test reconfigured it. Such tests run one at a time.
	temporaryPermissions []permission
	// prefix starts the name of every namespace of this run, and so marks the run's volumes.
	prefix      string
	interrupted <-chan struct{}
}

// suite is set once, before any test runs.
var suite *cluster

func TestMain(m *testing.M) {
	var s settings
	flag.StringVar(&s.kubeconfig, "kubeconfig", "", "The cluster to test. Required: the suite restarts the driver, so it never guesses.")
	flag.StringVar(&s.overlay, "overlay", "", "The kustomize folder that is installed, for the tests that reconfigure the driver")
	flag.StringVar(&s.simulator, "simulator", "", "The URL of zonal-sim, for the tests that inject faults")
	flag.StringVar(&s.nodeCommand, "node-command", "", "A command that takes cut, stop or start and a node's name, for the tests of dead nodes")
	flag.StringVar(&s.incumbentImage, "incumbent-image", "", "An image of aws-ebs-csi-driver, for the migration to start from")
	flag.StringVar(&s.logs, "logs", "", "A folder for the driver's and sidecars' logs after a failure")
	flag.StringVar(&s.operator, "operator", "", "The kustomize folder of the operator, for its test on a local cluster that has no driver")
	flag.StringVar(&s.auditLog, "audit-log", "", "The API server's record of the driver's and the operator's requests, to find permissions that nothing uses")
	flag.Parse()

	// After an interrupt, tests fail and clean up. A second one ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop)

	var err error
	if suite, err = connect(ctx, s); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(2)
	}
	status := m.Run()
	// A partial or failed run leaves permissions unused that a full run needs.
	judge := status == 0 && s.auditLog != "" && s.operator == ""
	judgePermissions, judgeMoves := judge && isWholeRun(""), judge && isWholeRun(moveTests)
	judgeManager := judgeMoves || judge && (isWholeRun(managerTests) || isWholeRun(recoveryTests))
	if err := suite.audit(context.WithoutCancel(ctx), judgePermissions, judgeMoves, judgeManager); err != nil {
		fmt.Printf("FAIL: the closing audit:\n%v\n", err)
		os.Exit(1)
	}
	fmt.Println("Closing audit: no volume of this run is left, and no driver pod logged an RBAC denial")
	if judgePermissions {
		fmt.Println("Closing audit: the driver has no permission that it did not use, except for the listed exceptions")
	}
	if judgeMoves {
		fmt.Println("Closing audit: no move left anything behind")
	}
	if judgeManager {
		fmt.Println("Closing audit: the manager used each of its permissions, except for the listed exceptions")
	}
	os.Exit(status)
}

// isWholeRun reports whether the flags select the tests that the pattern does, and skip none.
func isWholeRun(pattern string) bool {
	value := func(name string) string { return flag.Lookup(name).Value.String() }
	return value("test.run") == pattern && value("test.list") == "" && (value("test.skip") == "" || value("test.skip") == "TestOperator")
}

func connect(ctx context.Context, s settings) (*cluster, error) {
	if s.kubeconfig == "" {
		return nil, errors.New("name the cluster with -kubeconfig, or run `make e2e` for a local one")
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	c := &cluster{settings: s, prefix: "zonal-e2e-" + rand.String(8) + "-", interrupted: ctx.Done()}
	// Unlike the usual loaders, this one does not turn to the in-cluster settings for an empty file.
	if c.config, err = clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig(); err != nil {
		return nil, fmt.Errorf("%s: %w", s.kubeconfig, err)
	}
	c.config.QPS, c.config.Burst, c.config.Timeout = 100, 200, time.Minute
	// A poll would repeat a deprecation warning until it buried the reason for a failure.
	c.config.WarningHandler = rest.NewWarningWriter(os.Stderr, rest.WarningWriterOptions{Deduplicate: true})
	if c.kube, err = kubernetes.NewForConfig(c.config); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfig(c.config); err != nil {
		return nil, err
	}
	if c.driverNamespace, err = c.findDriver(ctx); err != nil {
		return nil, err
	}
	if c.ec2, err = connectEC2(ctx); err != nil {
		return nil, err
	}
	if _, err := c.volumesOf(ctx, c.prefix+"*"); err != nil {
		return nil, fmt.Errorf("the suite needs AWS credentials and the cluster's region: %w", err)
	}
	return c, nil
}

// audit checks the whole run. Each test has seen its volumes deleted, but a duplicate volume could appear later.
func (c *cluster) audit(ctx context.Context, judgePermissions, judgeMoves, judgeManager bool) error {
	problems := []error{c.noVolumesOf(ctx, c.prefix+"*"), c.captureLogs(ctx)}
	if denials := c.driverLogs.grep(rbacDenial); len(denials) > 0 {
		problems = append(problems, fmt.Errorf("the driver's pods lack permissions:\n%s", strings.Join(denials, "\n")))
	}
	if judgePermissions {
		problems = append(problems, c.auditDriverPermissions(ctx))
	}
	if judgeMoves {
		problems = append(problems, c.noLeftoversOfMoves(ctx))
	}
	if judgeManager {
		problems = append(problems, c.auditManagerPermissions(ctx))
	}
	if err := errors.Join(problems...); err != nil {
		return errors.Join(err, c.saveLogs("audit"))
	}
	return nil
}

func need(t *testing.T, have bool, what string) {
	t.Helper()
	if !have {
		sandbox.Lacks(t, what)
	}
}
