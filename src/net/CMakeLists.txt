oomless_folder(net
  USES base
  LIBRARIES Boost::headers OpenSSL::SSL Threads::Threads
  SOURCES address.cpp connection.cpp http.cpp http_parser.cpp loop.cpp socket.cpp tls.cpp)
