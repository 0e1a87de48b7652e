//! Real frameworks: Spring Boot, Spring Cloud and its registries, Dubbo, Jetty and Celery. These
//! take minutes, mostly in the frameworks' own caches, and run under `make test-full`.
#![cfg(test)]

mod registries;
mod servers;
