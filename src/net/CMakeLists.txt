oomless_folder(net
  USES base
  LIBRARIES Boost::headers CURL::libcurl OpenSSL::SSL Threads::Threads
  SOURCES address.cpp connection.cpp fetcher.cpp http.cpp http_parser.cpp loop.cpp
          socket.cpp tls.cpp)
