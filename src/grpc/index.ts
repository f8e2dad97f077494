export { type GrpcCall, type GrpcInterceptorOptions, grpcInterceptor } from './interceptor.ts';
