package api

// OpenPage starts the web view if need be, and lets one browser tab in, which then acts as the caller.
var OpenPage = Op[PageRequest, Page]{"open_page"}

// PageRequest says what a page opens on.
type PageRequest struct {
	// ID is a task's or a team's.
	ID string `json:"id,omitempty"`
	// Address is the loopback HOST:PORT to listen on. The default is the one in use, else a free port.
	Address string `json:"address,omitempty"`
}

// Page is where to point a browser. The URL works once, and for ten minutes.
type Page struct {
	URL string `json:"url"`
}
