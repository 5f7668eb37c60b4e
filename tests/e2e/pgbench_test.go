//go:build move || recovery

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zonal-csi/zonal/internal/testutil"
)

// postgresPackages is where make unpacks PostgreSQL.
const postgresPackages = repository + "/bin/deps/postgresql"

// A client runs pgbench against one replica from the test's host, and keeps what the replica acknowledged.
type client struct {
	*scenario
	replica, programs, folder string
	runs                      int
	stop                      func()

	mu      sync.Mutex
	commits []commit
	errors  []error
}

// A commit is a transaction that the server acknowledged. Its name is in its row of pgbench_history.
type commit struct {
	name string
	at   time.Time
}

func (s *scenario) newClient(replica string) *client {
	s.Helper()
	return &client{scenario: s, replica: replica, programs: s.glob(postgresPackages + "/usr/lib/postgresql/*/bin")[0], folder: s.TempDir()}
}

// startClient creates pgbench's tables, and starts the load.
func (s *scenario) startClient(replica string) *client {
	s.Helper()
	c := s.newClient(replica)
	_, err := c.call(s.awaitRunning(replica).Status.PodIP, "pgbench", "--initialize", "--init-steps=dtGp", "--quiet")
	testutil.NoError(s, err)
	c.stop = s.repeat(100*time.Millisecond, c.bench)
	return c
}

func (c *client) call(host, program string, args ...string) (string, error) {
	libraries := postgresPackages + "/usr/lib/x86_64-linux-gnu:" + postgresPackages + "/lib/x86_64-linux-gnu"
	return c.run("", slices.Concat(
		[]string{"env", "--ignore-environment", "LD_LIBRARY_PATH=" + libraries, filepath.Join(c.programs, program)},
		args, []string{"user=postgres sslmode=disable gssencmode=disable host=" + host},
	)...)
}

// bench runs pgbench for a moment, since its log is complete only when it ends. As a Service would, it
// connects only to a pod that is ready.
func (c *client) bench() {
	pod, err := c.pod(c.replica)
	if err != nil || !running(pod) {
		return
	}
	c.runs++
	log := filepath.Join(c.folder, fmt.Sprint(c.runs))
	_, err = c.call(pod.Status.PodIP, "pgbench", "--no-vacuum", "--file=testdata/postgresql/transaction.sql", "--rate=20", "--transactions=40",
		"--define=n=0", fmt.Sprint("--define=run=", c.runs), "--log", "--log-prefix="+log)
	commits := c.readLog(log)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commits = append(c.commits, commits...)
	if err != nil {
		c.errors = append(c.errors, err)
	}
}

// readLog finds no log if pgbench could not connect.
func (c *client) readLog(prefix string) (commits []commit) {
	files, _ := filepath.Glob(prefix + ".*")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			c.Error(err)
		}
		for line := range strings.Lines(string(text)) {
			var number, seconds, microseconds, other int64
			if _, err := fmt.Sscan(line, &other, &number, &other, &other, &seconds, &microseconds); err != nil {
				c.Errorf("pgbench logged %q: %v", line, err)
			}
			commits = append(commits, commit{fmt.Sprint(c.runs, "/", number), time.Unix(seconds, microseconds*1000)})
		}
	}
	return commits
}

func (c *client) acknowledged() []commit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.commits)
}

// awaitCommit returns the time of a commit that came after it was called.
func (c *client) awaitCommit() (at time.Time) {
	c.Helper()
	called := time.Now()
	c.await("a commit on "+c.replica, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.commits) > 0 {
			at = c.commits[len(c.commits)-1].at
		}
		if !at.After(called) {
			return fmt.Errorf("pgbench's errors are %v", c.errors)
		}
		return nil
	})
	return at
}

func (c *client) query(sql string) string {
	c.Helper()
	out, err := c.call(c.awaitRunning(c.replica).Status.PodIP, "psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command="+sql)
	testutil.NoError(c, err)
	return strings.TrimSpace(out)
}

// expectEveryCommit stops the load, and looks for each acknowledged transaction in the database.
func (c *client) expectEveryCommit() {
	c.Helper()
	c.awaitCommit()
	c.stop()
	c.expectCommits(c.acknowledged())
}

// expectCommits also checks that the database has no part of a transaction without the rest.
func (c *client) expectCommits(commits []commit) {
	c.Helper()
	stored := map[string]bool{}
	for name := range strings.FieldsSeq(c.query("SELECT filler FROM pgbench_history")) {
		stored[name] = true
	}
	lost := slices.DeleteFunc(slices.Clone(commits), func(made commit) bool { return stored[made.name] })
	if c.Logf("%s acknowledged %d commits, and lost %d", c.replica, len(commits), len(lost)); len(lost) > 0 {
		c.Errorf("%s lost the commits from %v to %v", c.replica, lost[0], lost[len(lost)-1])
	}
	sums := strings.Split(c.query(`SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
		(SELECT sum(bbalance) FROM pgbench_branches), (SELECT sum(delta) FROM pgbench_history)`), "|")
	if len(slices.Compact(slices.Clone(sums))) != 1 {
		c.Errorf("on %s the accounts, tellers, branches and history add up to %v, want one sum", c.replica, sums)
	}
}
