package lab

import (
	"net"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// ServeTXT has the machine's resolver give these TXT records for one name.
func (m *Machine) ServeTXT(name string, records ...string) {
	var socket net.PacketConn
	m.must("listen for DNS", func() (err error) {
		socket, err = net.ListenPacket("udp4", "127.0.0.1:53")
		return err
	})
	var serving sync.WaitGroup
	serving.Go(func() {
		for query := make([]byte, 2048); ; {
			n, from, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(query[:n]) != nil || len(message.Questions) != 1 {
				continue
			}
			message.Response, message.Authoritative = true, true
			for _, record := range records {
				if q := message.Questions[0]; q.Type == dnsmessage.TypeTXT && q.Name.String() == name+"." {
					header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
					message.Answers = append(message.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.TXTResource{TXT: []string{record}}})
				}
			}
			if answer, err := message.Pack(); err == nil {
				_, _ = socket.WriteTo(answer, from) // the resolver asks again
			}
		}
	})
	m.lab.tb.Cleanup(func() {
		_ = socket.Close()
		serving.Wait()
	})
}
