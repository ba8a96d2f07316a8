# The objects that Stackable's Helm release owns, and so takes with it.
apiVersion: v2
name: listener-operator
version: 25.7.0
