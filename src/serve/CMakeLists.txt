oomless_folder(serve
  USES admission engine host net
  LIBRARIES prometheus-cpp::core spdlog::spdlog
  SOURCES allowance.cpp counting.cpp exchange.cpp generation.cpp log.cpp metrics.cpp monitor.cpp
          pricing.cpp refusal.cpp relay.cpp routes.cpp server.cpp supervisor.cpp upstream.cpp
          wrap.cpp)
