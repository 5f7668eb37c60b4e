package sim

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
)

// InProcess returns a client that hands its requests straight to handler. It opens no socket, so
// it works under testing/synctest, where minutes of simulated time pass at once.
func InProcess(handler http.Handler) *http.Client {
	return &http.Client{Transport: inProcess{handler}}
}

type inProcess struct{ handler http.Handler }

// RoundTrip implements http.RoundTripper.
func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	served := r.Clone(r.Context())
	served.Body = io.NopCloser(bytes.NewReader(body))

	recorder, finished := httptest.NewRecorder(), make(chan error, 1)
	go func() {
		defer func() {
			switch cause := recover(); cause {
			case nil:
				finished <- nil
			case http.ErrAbortHandler:
				finished <- io.ErrUnexpectedEOF
			default:
				panic(cause)
			}
		}()
		t.handler.ServeHTTP(recorder, served)
	}()
	select {
	case err := <-finished:
		if err != nil {
			return nil, err
		}
		return recorder.Result(), nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}
