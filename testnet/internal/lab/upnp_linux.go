package lab

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net"
	"net/http"
	"sync"
)

const (
	upnpDevice  = "urn:schemas-upnp-org:device:WANConnectionDevice:1"
	upnpService = "urn:schemas-upnp-org:service:WANIPConnection:1"

	upnpDescription = `<root xmlns="urn:schemas-upnp-org:device-1-0"><device><deviceType>` + upnpDevice + `</deviceType><serviceList><service>
		<serviceType>` + upnpService + `</serviceType><controlURL>/control</controlURL></service></serviceList></device></root>`
)

// ServeUPnP has the router forward the ports that it is asked to, until it is asked to stop for any.
func (h *Home) ServeUPnP() {
	var searches *net.UDPConn
	var calls net.Listener
	h.must("listen for UPnP", func() error {
		lan, err := net.InterfaceByName("lan")
		if err == nil {
			searches, err = net.ListenMulticastUDP("udp4", lan, &net.UDPAddr{IP: net.IPv4(239, 255, 255, 250), Port: 1900})
		}
		if err == nil {
			calls, err = net.Listen("tcp4", h.prefix+".1:0")
		}
		return err
	})
	found := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nST: %s\r\nUSN: uuid:router\r\nLOCATION: http://%s/\r\n\r\n", upnpDevice, calls.Addr())
	server := &http.Server{Handler: http.HandlerFunc(h.answerUPnP), ReadHeaderTimeout: timeout}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(calls) })
	serving.Go(func() {
		for search := make([]byte, 2048); ; {
			n, from, err := searches.ReadFromUDP(search)
			if err != nil {
				return
			}
			if bytes.Contains(search[:n], []byte(upnpDevice)) {
				_, _ = searches.WriteToUDP(found, from)
			}
		}
	})
	h.lab.tb.Cleanup(func() {
		_, _ = searches.Close(), server.Close()
		serving.Wait()
	})
}

// answerUPnP gives every action the same answer, which has the fields of them all.
func (h *Home) answerUPnP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		fmt.Fprint(w, upnpDescription)
		return
	}
	var call struct {
		Add *struct {
			NewProtocol, NewInternalClient   string
			NewExternalPort, NewInternalPort int
		} `xml:"Body>AddPortMapping"`
		Delete *struct{} `xml:"Body>DeletePortMapping"`
	}
	err := xml.NewDecoder(r.Body).Decode(&call)
	if add := call.Add; add != nil {
		protocol := map[string]string{"TCP": "tcp", "UDP": "udp"}[add.NewProtocol]
		err = h.runScript(forwardRule(protocol, add.NewExternalPort, fmt.Sprint(add.NewInternalClient, ":", add.NewInternalPort)), "nft", "-f", "-")
	}
	if call.Delete != nil {
		err = h.runScript("flush chain ip home forwarded", "nft", "-f", "-")
	}
	if err != nil {
		h.lab.tb.Error(err)
	}
	fmt.Fprintf(w, `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><Response><NewRSIPAvailable>0</NewRSIPAvailable>
		<NewNATEnabled>1</NewNATEnabled><NewExternalIPAddress>%s</NewExternalIPAddress></Response></Body></Envelope>`, h.Router.IP)
}
