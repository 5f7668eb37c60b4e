package driver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/klog/v2"
)

// maxSocketPathBytes is the kernel's limit.
const maxSocketPathBytes = 107

// Listen opens a CSI endpoint: unix://PATH, unix:PATH, a bare absolute path, or tcp://HOST:PORT.
// A socket's path is always absolute, so unix://tmp/csi.sock is /tmp/csi.sock.
func Listen(ctx context.Context, endpoint string) (net.Listener, error) {
	endpoint = strings.TrimSpace(endpoint)
	scheme, address, _ := strings.Cut(endpoint, ":")
	if strings.HasPrefix(endpoint, "/") {
		scheme, address = "unix", endpoint
	}
	address = strings.TrimLeft(address, "/")
	switch {
	case strings.EqualFold(scheme, "unix") && address != "":
		return listenUnix(ctx, filepath.Join("/", address))
	case strings.EqualFold(scheme, "tcp") && address != "":
		return listenTCP(ctx, strings.TrimRight(address, "/"))
	}
	return nil, fmt.Errorf("%q is neither unix://PATH nor tcp://HOST:PORT", endpoint)
}

func listenTCP(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if bound, ok := listener.Addr().(*net.TCPAddr); ok && !bound.IP.IsLoopback() {
		klog.Warningf("CSI has no authentication, and anyone who reaches %s can delete volumes", bound)
	}
	return listener, nil
}

func listenUnix(ctx context.Context, path string) (net.Listener, error) {
	if len(path) > maxSocketPathBytes {
		return nil, fmt.Errorf("socket path %s is longer than %d bytes", path, maxSocketPathBytes)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	if err := removeStaleSocket(ctx, path); err != nil {
		return nil, err
	}
	listener, err := bindPrivately(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o660); err != nil { //nolint:gosec // Sidecars may share our group.
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// bindPrivately sets the socket's mode before binding it, and Linux gives the file that mode. So a permissive
// umask never lets other users connect, even briefly.
func bindPrivately(ctx context.Context, path string) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error {
		var chmodErr error
		err := socket.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(err, chmodErr)
	}}
	return config.Listen(ctx, "unix", path)
}

func removeStaleSocket(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	if connection, err := new(net.Dialer).DialContext(ctx, "unix", path); err == nil {
		return errors.Join(fmt.Errorf("another process is serving on %s", path), connection.Close())
	}
	return os.Remove(path)
}
