package sim

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func (u user) send(handler http.Handler, request *http.Request, header, value string) (int, string) {
	if header != "" {
		request.Header.Set(header, value)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder.Code, recorder.Body.String()
}

func (u user) request(method, path, body string) *http.Request {
	return httptest.NewRequestWithContext(u.t.Context(), method, path, strings.NewReader(body))
}

func TestMetadataNeedsALiveTokenOfItsOwnInstance(t *testing.T) {
	asUser(t, Config{}, func(u user) {
		zoneOf := func(instance, token string) (int, string) {
			return u.send(u.cloud.Metadata(instance), u.request("GET", "/latest/meta-data/placement/availability-zone", ""), tokenHeader, token)
		}
		tooLong, _ := u.send(u.cloud.Metadata(nodeB), u.request("PUT", "/latest/api/token", ""), ttlHeader, "21601")
		_, token := u.send(u.cloud.Metadata(nodeB), u.request("PUT", "/latest/api/token", ""), ttlHeader, "60")
		_, zone := zoneOf(nodeB, token)
		without, _ := zoneOf(nodeB, "")
		foreign, _ := zoneOf(nodeA, token)
		time.Sleep(time.Minute)
		expired, _ := zoneOf(nodeB, token)
		if zone != "us-west-2b" || tooLong != 400 || without != 401 || foreign != 401 || expired != 401 {
			u.t.Fatal(zone, tooLong, without, foreign, expired)
		}
	})
}

func TestFaultIsPostedAsTypedOrRefusedWithItsCause(t *testing.T) {
	asUser(t, Config{}, func(u user) {
		for body, words := range map[string]string{
			`{"action": "CreateVolumes", "kind": "fail"}`:     `did you mean "CreateVolume"`,
			`{"action": "DetachVolume", "kind": "fail"}`:      "no effect",
			`{"action": "*", "kind": "refuse"}`:               "needs a code",
			`{"action": "*", "kind": "delay", "delay": 5}`:    "duration",
			`{"action": "*", "kind": "lose-reply", "time":1}`: `unknown field "time"`,
		} {
			if code, answer := u.send(u.cloud.Handler(), u.request("POST", "/sim/faults", body), "", ""); code != 400 || !strings.Contains(answer, words) {
				u.t.Errorf("%s: got %d %s", body, code, answer)
			}
		}
		body := "\uFEFF{\"Action\": \"deletevolume\", \"kind\": \" Refuse\", \"code\": \"Unavailable\", \"skip\": 1, \"times\": 2}\r\n"
		u.send(u.cloud.Handler(), u.request("POST", "/sim/faults", body), "", "")
		for _, code := range []string{"InvalidVolume.NotFound", "Unavailable", "Unavailable", "InvalidVolume.NotFound"} {
			u.expect(code, u.remove("vol-00000000"))
		}
	})
}
