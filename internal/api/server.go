package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
)

// maxBody leaves room above MaxMessageBytes for the caller's environment.
const maxBody = MaxMessageBytes + 4<<20

// Server routes calls to the handlers given to [Op.Handle].
type Server struct {
	http.ServeMux
	// Admit runs before each handler, with the client's build. It may complete the caller, or refuse it.
	Admit func(ctx context.Context, caller *Caller, build int64) error
	// Explain turns a handler's error into what the caller is told.
	Explain func(error) *Error
}

// Handle serves the operation with handler.
func (op Op[In, Out]) Handle(s *Server, handler func(context.Context, Caller, In) (Out, error)) {
	call := func(w http.ResponseWriter, r *http.Request) ([]byte, error) {
		var in envelope[In]
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		// A field that this daemon does not know may be a restriction, so it is never dropped.
		decoder.DisallowUnknownFields()
		decodeErr := decoder.Decode(&in)
		// The server notices a client that hangs up only once the body has been read to its end.
		_, _ = io.Copy(io.Discard, r.Body)
		build, _ := strconv.ParseInt(r.Header.Get(buildHeader), 10, 64)
		in.Caller.Reporting = op.name == Report.name
		if err := s.Admit(r.Context(), &in.Caller, build); err != nil {
			return nil, err
		}
		if decodeErr != nil {
			return nil, Errorf(InvalidInput, "the daemon cannot read the call (%v); one call holds at most %d MiB, and after an upgrade `deputy daemon stop` starts the new version", decodeErr, MaxMessageBytes>>20)
		}
		out, err := handler(r.Context(), in.Caller, in.Args)
		if err != nil {
			return nil, err
		}
		return Marshal(out)
	}
	s.HandleFunc("POST "+pathPrefix+op.name, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		reply, err := call(w, r)
		if err != nil {
			w.WriteHeader(http.StatusUnprocessableEntity)
			reply, _ = Marshal(Failure{s.Explain(err)})
		}
		_, _ = w.Write(reply)
	})
}
